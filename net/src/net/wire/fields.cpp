#include "net/wire/fields.hpp"

#include "core/protobuf.hpp"
#include "core/varint.hpp"

namespace hivekad::net {

Fields::Fields(std::string_view message) {
  using Type = protozero::pbf_wire_type;
  try {
    for (auto reader = reader_of(message); reader.next();) {
      const std::uint32_t tag = reader.tag();
      if (reader.wire_type() == Type::varint) {
        fields_.push_back({tag, reader.get_uint64(), {}});
      } else if (reader.wire_type() == Type::length_delimited) {
        fields_.push_back({tag, std::nullopt, take_bytes(reader)});
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception&) {
    fields_.clear();
  }
}

std::optional<std::uint64_t> Fields::number(std::uint32_t field) const {
  std::optional<std::uint64_t> last;
  for (const Field& one : fields_) {
    if (one.tag == field && one.number) last = one.number;
  }
  return last;
}

std::string_view Fields::bytes(std::uint32_t field) const {
  const auto all = repeated(field);
  return all.empty() ? std::string_view() : all.back();
}

std::vector<std::string_view> Fields::repeated(std::uint32_t field) const {
  std::vector<std::string_view> all;
  for (const Field& one : fields_) {
    if (one.tag == field && !one.number) all.push_back(one.bytes);
  }
  return all;
}

std::string number_field(std::uint32_t field, std::uint64_t number) {
  std::string out;
  append_varint(out, field << 3);
  append_varint(out, number);
  return out;
}

std::string bytes_field(std::uint32_t field, std::string_view bytes) {
  std::string out;
  append_varint(out, field << 3 | 2);  // length-delimited
  append_prefixed(out, bytes);
  return out;
}

}  // namespace hivekad::net
