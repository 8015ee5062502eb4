#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <hivekad/endpoint.hpp>

#include "net/rpc/operation.hpp"
#include "node/runtime.hpp"

// The caller's side of a call, on the loop: finding the peer, and then the best way to ask it.

namespace hivekad::node {

struct OutgoingCall {
  net::CallKind kind;
  std::string name;
  std::string request;
  std::uint64_t max_reply_bytes = 0;
};

/// Calls `done` once the peer is connected and has said what it speaks, which may be before this
/// returns. The callee may be this node itself. `enough` is as for Host::connect.
void connect(net::Host& host, const Callee& callee, const net::Host::Connected& done,
             std::string_view enough = {});

void place_call(Runtime& runtime, const Callee& callee, OutgoingCall call,
                const std::shared_ptr<net::Operation<std::string>>& operation);

/// Ends once the peer has accepted the stream.
void open_channel(Runtime& runtime, const Callee& callee, const std::string& name,
                  const std::shared_ptr<net::Operation<std::shared_ptr<net::Channel>>>& operation);

}  // namespace hivekad::node
