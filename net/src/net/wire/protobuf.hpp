#pragma once

#include <cstdint>
#include <string_view>

#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>

namespace hivekad::net {

/// Calls visit(number, bytes) for each length-delimited field, and skips the others. False if the
/// message is not protobuf.
template <class Visit>
[[nodiscard]] bool for_each_bytes_field(std::string_view message, const Visit& visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
        reader.skip();
        continue;
      }
      const std::uint32_t number = reader.tag();
      const auto bytes = reader.get_view();
      visit(number, std::string_view(bytes.data(), bytes.size()));
    }
    return true;
  } catch (const protozero::exception&) {
    return false;
  }
}

}  // namespace hivekad::net
