#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "net/calls/pipeline.hpp"
#include "net/calls/unary.hpp"
#include "node/rpc/abort_list.hpp"
#include "node/rpc/request_budget.hpp"

namespace hivekad::node {

/// What the endpoints of one node share: the handlers' names, and the pipelines. A handler of
/// values or a unary one gets its calls in one form, however they came.
class Switchboard {
 public:
  Switchboard(net::Loop& loop, net::Host& host);

  Result<> add(const std::string& name, net::CallKind kind, std::uint64_t max_request_bytes,
               net::CallHandler handler);
  void remove(const std::string& name);
  const net::CallHandler* find(std::string_view name, net::CallKind kind) const;

  /// Whether the peer is one of our own, and so understands a failure in place of a message.
  bool is_native(const PeerId& peer) const;

  /// Calls `check` now and whenever a peer has connected, until it returns true.
  void watch_peers(std::function<bool()> check);
  void on_identified();

  net::PipelineClient pipeline;
  /// The endpoints, to be closed when the node stops.
  AbortList endpoints;

 private:
  void accept(net::Stream stream, std::uint64_t max_request_bytes, const net::CallHandler& handler);
  void accept_unary(const net::CallHandler& handler, std::string_view request,
                    const net::UnaryReply& reply);

  net::Loop& loop_;
  net::Host& host_;
  net::PipelineServer server_;
  RequestBudget budget_;
  std::map<std::string, std::pair<net::CallKind, net::CallHandler>, std::less<>> handlers_;
  std::list<std::function<bool()>> peer_watchers_;
};

}  // namespace hivekad::node
