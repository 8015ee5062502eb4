#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "net/rpc/router.hpp"
#include "net/rpc/session.hpp"

// Small calls between our own nodes, which share one session for each peer.

namespace hivekad::net {

inline constexpr std::string_view kPipelineProtocol = "/hivekad/call/1.0.0";
/// A larger request or reply gets a stream of its own, so that it holds up no other.
inline constexpr std::size_t kMaxPipelinedBytes = 64 << 10;

/// Passes the calls of a peer's session to the router.
void serve_pipeline(Loop& loop, Host& host, const Router& router, Stream stream);

class PipelineClient {
 public:
  PipelineClient(Loop& loop, Host& host);

  /// `done` is called once, unless the call is cancelled, and not before this returns.
  /// `unsupported` means that the call has not run, and should be made on a stream of its own.
  std::uint64_t call(const PeerId& peer, CallKind kind, std::string_view name, std::string request,
                     std::uint64_t max_reply_bytes, Received<std::string> done);
  void cancel(const PeerId& peer, std::uint64_t id);

 private:
  struct Call {
    PeerId peer;
    std::uint64_t max_reply_bytes = 0;
    Received<std::string> done;
    std::shared_ptr<Channel> large_reply;
  };

  Result<> on_message(const PeerId& peer, std::string_view message);
  void accept_large_reply(Stream stream);
  Call* find(const PeerId& peer, std::uint64_t id);
  /// Forgets the call, and gives its callback, or null if there is no such call.
  Received<std::string> take(const PeerId& peer, std::uint64_t id);
  void finish(const PeerId& peer, std::uint64_t id, Result<std::string> reply);

  Loop& loop_;
  SessionClient sessions_;
  std::map<std::uint64_t, Call> calls_;
  std::uint64_t last_id_ = 0;
};

}  // namespace hivekad::net
