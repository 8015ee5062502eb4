#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <unordered_map>

#include "net/calls/framing.hpp"
#include "net/host.hpp"

// Small calls between our own nodes, many at once on one long-lived stream for each peer.

namespace hivekad::net {

inline constexpr std::string_view kPipelineProtocol = "/hivekad/call/1.0.0";
/// A larger request or reply gets a stream of its own, so that it holds up no other.
inline constexpr std::size_t kMaxPipelinedBytes = 64 << 10;

/// The numbers travel between nodes, so they never change.
enum class CallKind { value = 0, unary = 1 };

struct IncomingCall {
  PeerId caller;
  std::string request;
  std::stop_source stop;
  /// Call it once, on the loop. An error is `handler_failed` or `refused`.
  Received<std::string> answer;
};

using CallHandler = std::function<void(IncomingCall)>;

class PipelineServer {
 public:
  /// Null sends the caller to a stream under the handler's name, where it finds another kind of
  /// handler or learns that there is none.
  using Find = std::function<const CallHandler*(std::string_view name, CallKind kind)>;

  PipelineServer(Loop& loop, Host& host, Find find);

 private:
  struct Session;

  void accept(Stream stream);
  void on_message(const std::shared_ptr<Session>& session, std::string_view message);

  Loop& loop_;
  Host& host_;
  Find find_;
};

class PipelineClient {
 public:
  PipelineClient(Loop& loop, Host& host);

  /// `done` is called once, unless the call is cancelled, and may be before this returns.
  /// `unsupported` means that the call has not run, and should be made on a stream of its own.
  std::uint64_t call(const PeerId& peer, CallKind kind, std::string_view name, std::string request,
                     std::uint64_t max_reply_bytes, Received<std::string> done);
  void cancel(const PeerId& peer, std::uint64_t id);

 private:
  struct Call {
    std::uint64_t max_reply_bytes = 0;
    Received<std::string> done;
    std::shared_ptr<Channel> large_reply;
  };

  struct Link {
    Stream stream;
    std::map<std::uint64_t, Call> calls;
  };

  void on_message(const PeerId& peer, std::string_view message);
  void accept_large_reply(Stream stream);
  Call* find(const PeerId& peer, std::uint64_t id);
  Received<std::string> take(const PeerId& peer, std::uint64_t id);
  void fail_link(const PeerId& peer, const Error& error);

  Loop& loop_;
  Host& host_;
  std::unordered_map<PeerId, Link> links_;
  std::uint64_t last_id_ = 0;
};

}  // namespace hivekad::net
