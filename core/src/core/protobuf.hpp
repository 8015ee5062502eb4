#pragma once

#include <cstdint>
#include <string_view>

#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

// protozero with string views. It only asserts that a field has the type asked for, so a peer's
// field must be tested with one of these before it is taken.

namespace hivekad {

inline protozero::pbf_reader reader_of(std::string_view message) {
  return {message.data(), message.size()};
}

inline bool is_bytes(const protozero::pbf_reader& reader, std::uint32_t number) {
  return reader.tag() == number && reader.has_wire_type(protozero::pbf_wire_type::length_delimited);
}

inline bool is_varint(const protozero::pbf_reader& reader, std::uint32_t number) {
  return reader.tag() == number && reader.has_wire_type(protozero::pbf_wire_type::varint);
}

inline bool is_double(const protozero::pbf_reader& reader, std::uint32_t number) {
  return reader.tag() == number && reader.has_wire_type(protozero::pbf_wire_type::fixed64);
}

inline std::string_view take_bytes(protozero::pbf_reader& reader) {
  const auto view = reader.get_view();
  return {view.data(), view.size()};
}

/// Calls visit(number, bytes) for each length-delimited field, and skips the others. False if the
/// message is not protobuf.
[[nodiscard]] bool for_each_bytes_field(std::string_view message, const auto& visit) {
  try {
    for (auto reader = reader_of(message); reader.next();) {
      const std::uint32_t number = reader.tag();
      is_bytes(reader, number) ? visit(number, take_bytes(reader)) : reader.skip();
    }
    return true;
  } catch (const protozero::exception&) {
    return false;
  }
}

inline void add_bytes(protozero::pbf_writer& writer, std::uint32_t number, std::string_view bytes) {
  writer.add_bytes(number, bytes.data(), bytes.size());
}

}  // namespace hivekad
