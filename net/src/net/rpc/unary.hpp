#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "net/host.hpp"
#include "net/rpc/operation.hpp"

// hivemind's unary call: a stream named after the handler, with one message each way.

namespace hivekad::net {

/// Stock peers neither send nor read a longer message.
inline constexpr std::size_t kMaxUnaryMessageBytes = 4 << 20;
/// What is left of that for the payload, with any handler's name.
inline constexpr std::size_t kMaxUnaryPayloadBytes = kMaxUnaryMessageBytes - 2048;

/// A call under way. Destroying it cancels it, which is safe from inside `done`.
class UnaryCall {
 public:
  /// The view lasts for the callback. A handler's own error is `handler_failed`, with its text
  /// escaped.
  using Done = std::function<void(Result<std::string_view> reply)>;

  /// `done` is called once, and not before this returns.
  UnaryCall(Loop& loop, Host& host, const PeerId& peer, std::string_view handler,
            std::string_view payload, Duration timeout, Done done);
  UnaryCall(const UnaryCall&) = delete;
  UnaryCall& operator=(const UnaryCall&) = delete;
  ~UnaryCall() { operation_->abandon(); }

 private:
  Result<std::string_view> parse_reply(std::string_view message);

  std::string id_;
  Stream stream_;
  std::shared_ptr<Operation<std::string_view>> operation_;
};

/// Answers one call, at once or later. Copies are the same call. Only the first answer counts, and
/// none does once the caller has cancelled.
class UnaryReply {
 public:
  struct State;
  explicit UnaryReply(std::shared_ptr<State> state) : state_(std::move(state)) {}

  const PeerId& caller() const;
  /// Whether the caller is still waiting.
  bool is_awaited() const;

  /// Runs if the caller gives up or is lost before the answer.
  void when_cancelled(Task task) const;

  /// A payload that is too long is replaced by an error that says so.
  void send(std::string_view payload) const;
  void fail(std::string_view why) const;

 private:
  void finish(std::uint32_t field, std::string_view content) const;

  std::shared_ptr<State> state_;
};

/// The view lasts for the call. A handler that drops its reply unanswered leaves the caller to
/// time out.
using UnaryHandler = std::function<void(std::string_view payload, UnaryReply reply)>;

Result<> add_unary_handler(Host& host, std::string name, UnaryHandler handler);

}  // namespace hivekad::net
