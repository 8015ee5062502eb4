#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

struct evp_cipher_ctx_st;

namespace hivekad::net {

/// 32 bytes of key, wiped when they go.
struct SecretBytes : std::array<std::uint8_t, 32> {
  ~SecretBytes();
};

enum class Aead : std::uint8_t { chacha20_poly1305, aes_gcm };

/// AES-GCM if the processor has instructions for it. Without those it must not be used, since it
/// may then leak its key through timing.
Aead fastest_aead();

/// Noise's CipherState: a cipher with a counter for its nonce.
class Cipher {
 public:
  static constexpr std::size_t kTagBytes = 16;
  /// AES-GCM's margin shrinks with the data under one key. This many records have at most 64 GiB,
  /// which is a fifth of what TLS 1.3 allows.
  static constexpr std::uint64_t kRecordsPerAesKey = 1 << 20;

  explicit Cipher(const SecretBytes& key, Aead aead = Aead::chacha20_poly1305);
  Cipher(Cipher&& other) noexcept;
  Cipher& operator=(Cipher&& other) noexcept;
  ~Cipher();

  /// Writes plain.size() + kTagBytes bytes.
  void encrypt(std::string_view plain, char* out, std::string_view associated = {});
  /// In place. Empty if the bytes were not sealed with this key and nonce.
  std::optional<std::string_view> decrypt(std::span<char> sealed, std::string_view associated = {});

 private:
  using Nonce = std::array<std::uint8_t, 12>;
  struct AesSchedule;
  struct FreeContext {
    void operator()(evp_cipher_ctx_st* context) const;
  };

  Nonce nonce_of(std::uint64_t counter) const;
  Nonce next_nonce();
  /// Noise's REKEY.
  void rekey();
  void seal_with_sodium(const Nonce& nonce, std::string_view plain, char* out,
                        std::string_view associated) const;
  bool open_with_sodium(const Nonce& nonce, std::span<char> sealed,
                        std::string_view associated) const;
  /// Null where libsodium is to be used.
  evp_cipher_ctx_st* openssl_for(std::size_t size, std::string_view associated);

  SecretBytes key_;
  /// Null for ChaCha20-Poly1305.
  std::unique_ptr<AesSchedule> aes_;
  std::unique_ptr<evp_cipher_ctx_st, FreeContext> openssl_;
  std::uint64_t counter_ = 0;
};

}  // namespace hivekad::net
