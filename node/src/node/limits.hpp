#pragma once

#include <cstddef>

#include <hivekad/limits.hpp>
#include <hivekad/result.hpp>
#include <hivekad/storage.hpp>

namespace hivekad::node {

/// The most that Limits may allow. Every node takes replies of this size, whatever its own bounds.
inline constexpr std::size_t kLargestMessageBytes = std::size_t{60} << 20;
inline constexpr std::size_t kLargestValueBytes = std::size_t{48} << 20;
inline constexpr std::size_t kLargestSubkeyBytes = std::size_t{1} << 20;

/// The same bounds with none left unset, or what makes no sense in them.
Result<Limits> settle(Limits limits, const StoreOptions& storage = {});

}  // namespace hivekad::node
