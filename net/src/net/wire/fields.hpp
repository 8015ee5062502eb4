#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hivekad::net {

/// The fields of a small protobuf message, whose bytes must outlive it. One that is not protobuf
/// has no fields.
class Fields {
 public:
  explicit Fields(std::string_view message);

  std::optional<std::uint64_t> number(std::uint32_t field) const;
  /// Empty if the field is missing.
  std::string_view bytes(std::uint32_t field) const;
  std::vector<std::string_view> repeated(std::uint32_t field) const;
  Fields message(std::uint32_t field) const { return Fields(bytes(field)); }

 private:
  struct Field {
    std::uint32_t tag;
    std::optional<std::uint64_t> number;
    std::string_view bytes;
  };

  std::vector<Field> fields_;
};

/// One encoded field. A message is its fields, one after another.
std::string number_field(std::uint32_t field, std::uint64_t number);
std::string bytes_field(std::uint32_t field, std::string_view bytes);

}  // namespace hivekad::net
