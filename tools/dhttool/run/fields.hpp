#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <hivekad/value.hpp>

namespace hivekad::tools {

/// Reads a list that another launcher wrote, or anybody else. What is missing or amiss is empty.
class Fields {
 public:
  explicit Fields(const Value& value) : list_(value.get_if<List>()) {}

  Value at(std::size_t index) const {
    return list_ != nullptr && index < list_->size() ? (*list_)[index] : Value();
  }

  std::optional<std::size_t> count(std::size_t index) const {
    const Value field = at(index);
    const auto* number = field.get_if<std::int64_t>();
    if (number == nullptr || *number < 0 || *number > kLargest) return std::nullopt;
    return static_cast<std::size_t>(*number);
  }

  std::string text(std::size_t index) const {
    const Value field = at(index);
    const auto* text = field.get_if<std::string>();
    return text == nullptr ? "" : *text;
  }

 private:
  /// So that a sum of two cannot overflow.
  static constexpr std::int64_t kLargest = INT64_MAX / 2;

  const List* list_;
};

}  // namespace hivekad::tools
