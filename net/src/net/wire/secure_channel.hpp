#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/result.hpp>

#include "net/wire/cipher.hpp"

namespace hivekad::net {

/// Cuts bytes into Noise messages, which have their length in front in two bytes.
class RecordReader {
 public:
  /// Takes bytes from the front of `input` until a record is whole, or returns nothing when
  /// `input` runs out. The record lasts until the next call, and is not copied if it came whole.
  std::optional<std::span<char>> next(std::span<char>& input);

 private:
  std::string partial_;
  bool delivered_ = false;
};

/// Encrypts and decrypts a connection's records, with the two ciphers from its Noise handshake.
class SecureChannel {
 public:
  static constexpr std::size_t kMaxRecordText = 65535 - Cipher::kTagBytes;

  SecureChannel(Cipher sending, Cipher receiving)
      : sending_(std::move(sending)), receiving_(std::move(receiving)) {}

  /// The records for `plain`, as few as can be. They are written over `scratch`, which grows as
  /// needed, after the `kept` bytes at its front. Returns those bytes and the records.
  std::string_view seal(std::string_view plain, std::string& scratch, std::size_t kept = 0);
  /// Like RecordReader::next(), decrypting in place.
  Result<std::optional<std::string_view>> open(std::span<char>& input);

 private:
  Cipher sending_;
  Cipher receiving_;
  RecordReader records_;
};

}  // namespace hivekad::net
