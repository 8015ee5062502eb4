#pragma once

#include <compare>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/result.hpp>

namespace hivekad {

/// Binary data, like Python's bytes. It is a type of its own because text and bytes with the same
/// content are different values, and so different keys.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string data) : data_(std::move(data)) {}

  /// Accepts either case, a leading "0x", and white space around the digits.
  static Result<Bytes> from_hex(std::string_view hex);
  std::string hex() const;

  const std::string& str() const { return data_; }
  std::size_t size() const { return data_.size(); }
  bool empty() const { return data_.empty(); }

  friend auto operator<=>(const Bytes&, const Bytes&) = default;

 private:
  std::string data_;
};

}  // namespace hivekad
