#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/result.hpp>

struct evp_cipher_ctx_st;

namespace hivekad::net {

/// 32 bytes of key, wiped when they go.
struct SecretBytes : std::array<std::uint8_t, 32> {
  ~SecretBytes();
};

/// Noise's CipherState: ChaCha20-Poly1305 with a counter for its nonce.
class Cipher {
 public:
  static constexpr std::size_t kTagBytes = 16;

  explicit Cipher(const SecretBytes& key) : key_(key) {}

  /// Writes plain.size() + kTagBytes bytes.
  void encrypt(std::string_view plain, char* out, std::string_view associated = {});
  /// In place. Empty if the bytes were not sealed with this key and nonce.
  std::optional<std::string_view> decrypt(std::span<char> sealed, std::string_view associated = {});

 private:
  struct FreeContext {
    void operator()(evp_cipher_ctx_st* context) const;
  };

  std::array<std::uint8_t, 12> next_nonce();
  /// Null where libsodium is to be used.
  evp_cipher_ctx_st* openssl_for(std::size_t size, std::string_view associated);

  SecretBytes key_;
  std::unique_ptr<evp_cipher_ctx_st, FreeContext> openssl_;
  std::uint64_t counter_ = 0;
};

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
