#pragma once

#include <cstddef>
#include <string_view>

namespace hivekad {

/// How deep the lists, maps and tuples of some msgpack nest, without building them. It counts to
/// one more than Value::kMaxDepth, and only as far as the bytes are msgpack.
std::size_t depth_of(std::string_view msgpack);

}  // namespace hivekad
