#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad {

/// How deep the lists, maps and tuples of some msgpack nest, without building them. It counts to
/// one more than Value::kMaxDepth, and only as far as the bytes are msgpack.
std::size_t depth_of(std::string_view msgpack);

/// The memory that the items of its lists, tuples and maps take as Values, without their text and
/// bytes. A None is one byte of msgpack, and forty of that. More than `bound` is `refused`.
Result<std::uint64_t> decoded_size(std::string_view msgpack, std::uint64_t bound);

}  // namespace hivekad
