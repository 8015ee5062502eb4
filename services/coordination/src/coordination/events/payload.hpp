#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>
#include <hivekad/value.hpp>

namespace hivekad::coordination {

/// Refuses a payload that is larger than `max_bytes`, or that unpack_payload() would refuse.
Result<std::string> pack_payload(const Value& payload, std::size_t max_bytes);
/// Refuses one whose items alone would take more memory than any call's may by default.
Result<Value> unpack_payload(std::string_view msgpack);

}  // namespace hivekad::coordination
