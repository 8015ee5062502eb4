#pragma once

#include <utility>

#include <fmt/format.h>

#include <hivekad/result.hpp>

namespace hivekad {

/// An Error with a formatted message: `return fail(ErrorCode::refused, "{} is too long", name)`.
template <class... Args>
[[nodiscard]] Error fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

/// The error of a call that was cancelled through its stop token.
inline Error call_cancelled() {
  return {ErrorCode::cancelled, "the call was cancelled"};
}

}  // namespace hivekad
