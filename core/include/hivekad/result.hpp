#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace hivekad {

/// The kinds of failure that a caller can act on. The message says the rest.
enum class ErrorCode {
  invalid_argument,  ///< The caller's own input is wrong.
  not_found,         ///< The swarm answered, and there is no such record.
  unreachable,       ///< No peer could be reached, or the link to it broke.
  timed_out,         ///< The deadline passed. A write may still have reached some nodes.
  refused,           ///< Rejected, as for a later-expiring value, a limit or a bad signature.
  unsupported,       ///< The peer does not offer that protocol or method.
  malformed,         ///< Data from a peer or from storage cannot be decoded.
  local_failure,     ///< A problem on this machine, such as a port in use or a full disk.
  cancelled,         ///< The caller cancelled the call, or its node stopped.
  would_deadlock,    ///< A blocking call was made from the thread that has to answer it.
  handler_failed,    ///< The peer's handler threw. The message is that of its exception.
  closed,            ///< One side closed the stream cleanly.
};

/// The enumerator's name, such as "timed_out".
std::string_view to_string(ErrorCode code);

struct Error {
  ErrorCode code;
  /// One human-readable line, in which any text from a peer is escaped.
  std::string message;

  /// Returns the same error, with "context: " before its message.
  [[nodiscard]] Error within(std::string_view context) const;
};

/// Thrown by value() on a failed result, and by Tensor::as() for the wrong element type.
class Exception : public std::runtime_error {
 public:
  explicit Exception(const Error& error) : std::runtime_error(error.message), code_(error.code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

/// A T, or the Error that prevented it. It tests true if it holds the T, like std::expected.
template <class T = void>
class [[nodiscard]] Result {
 public:
  template <class U = T>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }

  /// Returns the value. On a failed result this throws Exception, as do * and ->.
  T& value() & { return *checked(this); }
  const T& value() const& { return *checked(this); }
  T value() && { return std::move(*checked(this)); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return checked(this); }
  const T* operator->() const { return checked(this); }

  /// The result must be a failure.
  const Error& error() const { return std::get<1>(state_); }

 private:
  static auto* checked(auto* self) {
    auto* value = std::get_if<0>(&self->state_);
    if (value == nullptr) throw Exception(self->error());
    return value;
  }

  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_; }

  /// Throws Exception if this is a failure.
  void value() const {
    if (error_) throw Exception(*error_);
  }
  const Error& error() const { return error_.value(); }

 private:
  std::optional<Error> error_;
};

}  // namespace hivekad
