#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "net/rpc/framing.hpp"
#include "net/rpc/quota.hpp"
#include "net/rpc/unary.hpp"

namespace hivekad::net {

/// The numbers travel between nodes, so they never change.
enum class CallKind { value = 0, unary = 1 };

struct IncomingCall {
  PeerId caller;
  std::string request;
  /// A stop is requested when the caller gives up or is lost.
  std::stop_source stop;
  /// Call it once, on the loop, at once or later. An error is `handler_failed` or `refused`.
  Received<std::string> answer;
};

using CallHandler = std::function<void(IncomingCall)>;

/// Maps names to the handlers of one host. A handler gets its calls in one form, whether they came
/// on a session, on a stream of their own, or from a stock peer. On the loop only.
class Router {
 public:
  using StreamHandler = std::function<void(std::shared_ptr<Channel>)>;

  Router(Loop& loop, Host& host);

  /// A name that has a handler already is an `invalid_argument`.
  Result<> add(const std::string& name, CallKind kind, CallHandler handler,
               std::uint64_t max_request_bytes = kMaxUnaryMessageBytes);
  Result<> add_stream(const std::string& name, StreamHandler handler);
  /// Adds a unary handler that serves the name whenever no other handler does.
  Result<> add_default(const std::string& name, CallHandler handler);
  void remove(const std::string& name);
  /// Null unless the name has a handler of that kind.
  const CallHandler* find(std::string_view name, CallKind kind) const;

  /// Whether the peer is one of our own, and so has sessions, and understands an error in place of
  /// a message.
  bool is_native(const PeerId& peer) const;

 private:
  struct Default {
    CallHandler handler;
    bool is_serving = true;
  };

  void withdraw_default(const std::string& name);
  void accept(const CallHandler& handler, std::uint64_t max_request_bytes,
              const std::shared_ptr<Channel>& channel);
  void accept_unary(const CallHandler& handler, std::string_view request, const UnaryReply& reply);

  Loop& loop_;
  Host& host_;
  /// For the requests that are arriving, waiting or being handled.
  Quota request_bytes_{std::uint64_t{2} << 30, "bytes of requests under way", "the limit"};
  std::map<std::string, std::pair<CallKind, CallHandler>, std::less<>> handlers_;
  std::map<std::string, Default> defaults_;
};

}  // namespace hivekad::net
