#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include <hivekad/endpoint.hpp>

#include "node/api/node_impl.hpp"
#include "node/rpc/blocking_stream.hpp"
#include "node/rpc/outgoing.hpp"
#include "node/rpc/workers.hpp"

namespace hivekad {

class Endpoint::Impl : public std::enable_shared_from_this<Impl> {
 public:
  using SharedStream = std::shared_ptr<node::BlockingStream>;
  /// These run on a worker. They must not throw.
  using CallBody = std::function<Result<std::string>(const Caller&, std::string_view request)>;
  using StreamBody = std::function<void(const Caller&, const SharedStream&, bool is_native)>;

  Impl(std::shared_ptr<Node::Impl> node, const EndpointOptions& settings);
  void attach();

  Result<> add_call_handler(const std::string& name, net::CallKind kind, CallBody body);
  Result<> add_stream_handler(const std::string& name, StreamBody body);
  bool remove_handler(const std::string& name);
  void close();

  /// The most that the items of a request or a reply may take when it is decoded.
  std::uint64_t max_decoded_bytes() const {
    return std::max<std::uint64_t>(options.max_message_bytes, host->limits.max_buffered_bytes);
  }

  /// On the loop: what calls go out on, or why none can.
  Result<node::Line> line(node::Runtime* runtime) const;
  SharedStream wrap(std::shared_ptr<net::Channel> channel);

  const std::shared_ptr<Node::Impl> host;
  const EndpointOptions options;
  node::AbortList pending;

 private:
  Result<> add(const std::string& name, const std::function<Result<>(const node::Line&)>& install);
  void run_call(const std::shared_ptr<const CallBody>& body, net::IncomingCall call);
  void run_stream(const std::shared_ptr<const StreamBody>& body, net::Stream stream);
  void shut(const Error& why);

  const std::shared_ptr<node::Workers> workers_;
  // On the loop only.
  node::Switchboard* switchboard_ = nullptr;
  node::AbortList::Ticket ticket_;
  std::set<std::string> names_;
  Error why_closed_{ErrorCode::cancelled, "the node has stopped"};
};

}  // namespace hivekad
