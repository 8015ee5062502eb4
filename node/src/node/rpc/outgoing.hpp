#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "net/calls/channel.hpp"
#include "node/rpc/errand.hpp"
#include "node/rpc/switchboard.hpp"

// The caller's side of a call, on the loop: finding the peer, and then the best way to ask it.

namespace hivekad::node {

struct Line {
  net::Loop& loop;
  net::Host& host;
  Switchboard& switchboard;
};

struct OutgoingCall {
  net::CallKind kind;
  std::string name;
  std::string request;
  std::uint64_t max_reply_bytes = 0;
};

void place_call(const Line& line, const Callee& callee, OutgoingCall call,
                const std::shared_ptr<Errand<std::string>>& errand);

/// Ends once the peer has accepted the stream.
void open_channel(const Line& line, const Callee& callee, const std::string& name,
                  const std::shared_ptr<Errand<std::shared_ptr<net::Channel>>>& errand);

}  // namespace hivekad::node
