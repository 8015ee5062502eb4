#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hivekad {

/// How deep the lists, maps and tuples of some msgpack nest, without building them. It counts to
/// one more than Value::kMaxDepth, and only as far as the bytes are msgpack.
std::size_t depth_of(std::string_view msgpack);

/// The memory that the items of its lists, tuples and maps take as Values, without their text and
/// bytes. A None is one byte of msgpack, and forty of that. Counting stops once it is past
/// `enough`.
std::uint64_t bytes_of_items(std::string_view msgpack, std::uint64_t enough);

}  // namespace hivekad
