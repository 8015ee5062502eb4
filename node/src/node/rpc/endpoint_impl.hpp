#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include <hivekad/endpoint.hpp>

#include "node/rpc/pending_call.hpp"
#include "node/rpc/stream_impl.hpp"
#include "node/rpc/workers.hpp"

namespace hivekad {

class Endpoint::Impl : public std::enable_shared_from_this<Impl> {
 public:
  /// Where a handler runs. That is all that tells a blocking handler from an asynchronous one.
  enum class Place { loop, worker };
  using Role = node::StreamImpl::Role;
  /// These must not throw.
  using CallBody = std::function<void(const std::shared_ptr<node::PendingCall>&)>;
  using StreamBody = std::function<void(const Caller&, node::StreamImpl&)>;

  Impl(std::shared_ptr<node::NodeImpl> host, const EndpointOptions& settings);
  void attach();

  Result<> add_call_handler(const std::string& name, net::CallKind kind, Place place,
                            CallBody body);
  Result<> add_stream_handler(const std::string& name, Role role, Place place, StreamBody body);
  bool remove_handler(const std::string& name);
  /// Without a callback it waits for the running handlers, if this thread may.
  void close(std::function<void()> done = nullptr);

  /// The most that the items of a request or a reply may take when it is decoded.
  std::uint64_t max_decoded_bytes() const {
    return std::max<std::uint64_t>(options.max_message_bytes, node->limits.max_buffered_bytes);
  }

  // On the loop only.

  /// The node, or why no call can go out.
  node::RuntimeOrError runtime() const;
  std::shared_ptr<node::StreamImpl> wrap(std::shared_ptr<net::Channel> channel, Role role);

  const std::shared_ptr<node::NodeImpl> node;
  const EndpointOptions options;
  /// Its calls and streams, in both directions.
  net::AbortList pending;

 private:
  Result<> add(const std::string& name, const std::function<Result<>(net::Router&)>& install);
  void admit(net::CallKind kind, Place place, const std::shared_ptr<const CallBody>& body,
             net::IncomingCall incoming);
  Result<> run(Place place, const PeerId& caller, net::Task job);
  void shut(const Error& why);

  const std::shared_ptr<node::Workers> workers_;
  net::Quota waiting_calls_;
  node::Runtime* runtime_ = nullptr;
  net::AbortList::Ticket ticket_;
  std::set<std::string> names_;
  Error why_closed_ = node::node_stopped();
};

}  // namespace hivekad
