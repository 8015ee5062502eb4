#pragma once

#include <utility>

#include <fmt/core.h>

#include <hivekad/result.hpp>

namespace hivekad {

template <class... Args>
[[nodiscard]] Error fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace hivekad
