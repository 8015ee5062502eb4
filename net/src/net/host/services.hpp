#pragma once

#include <functional>
#include <string_view>

#include "net/loop.hpp"
#include "net/peer_info.hpp"
#include "net/stream.hpp"

namespace hivekad::net {

constexpr std::string_view kPingProtocol = "/ipfs/ping/1.0.0";

// Each takes a fresh stream of its protocol, and keeps it until the exchange is over.

void ask_identity(Loop& loop, Stream stream, Duration timeout,
                  std::function<void(Result<IdentifyInfo>)> done);
void send_ping(Loop& loop, Stream stream, Duration timeout,
               std::function<void(Result<Duration>)> done);
void answer_pings(Stream stream);

}  // namespace hivekad::net
