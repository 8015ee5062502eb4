#include "net/wire/cipher.hpp"

#include <algorithm>
#include <cstring>

#include <endian.h>
#include <openssl/evp.h>
#include <sodium.h>

#include "core/crypto.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed or fixed
namespace hivekad::net {
namespace {

/// OpenSSL's ciphers are slower than libsodium's to start, and faster once they run.
constexpr std::size_t kOpenSslFromBytes = 512;

enum class Direction { decrypt = 0, encrypt = 1 };

/// The tag follows the text at `out`, in either direction.
bool run_openssl(EVP_CIPHER_CTX* context, Direction direction, const std::uint8_t* nonce,
                 std::string_view in, std::uint8_t* out) {
  std::uint8_t* tag = out + in.size();
  const bool encrypting = direction == Direction::encrypt;
  int size = 0;
  return EVP_CipherInit_ex2(context, nullptr, nullptr, nonce, encrypting ? 1 : 0, nullptr) == 1 &&
         (encrypting ||
          EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, Cipher::kTagBytes, tag) == 1) &&
         EVP_CipherUpdate(context, out, &size, as_bytes(in.data()), static_cast<int>(in.size())) ==
             1 &&
         EVP_CipherFinal_ex(context, tag, &size) == 1 &&
         (!encrypting ||
          EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, Cipher::kTagBytes, tag) == 1);
}

}  // namespace

SecretBytes::~SecretBytes() {
  sodium_memzero(data(), size());
}

Aead fastest_aead() {
  init_sodium();
  return crypto_aead_aes256gcm_is_available() == 1 ? Aead::aes_gcm : Aead::chacha20_poly1305;
}

/// Expanding the key costs more than sealing a small record, so it is done once.
struct Cipher::AesSchedule {
  explicit AesSchedule(const SecretBytes& key) {
    crypto_aead_aes256gcm_beforenm(&state, key.data());
  }
  ~AesSchedule() { sodium_memzero(&state, sizeof state); }

  crypto_aead_aes256gcm_state state;
};

void Cipher::FreeContext::operator()(EVP_CIPHER_CTX* context) const {
  EVP_CIPHER_CTX_free(context);
}

Cipher::Cipher(const SecretBytes& key, Aead aead)
    : key_(key), aes_(aead == Aead::aes_gcm ? std::make_unique<AesSchedule>(key) : nullptr) {}
Cipher::Cipher(Cipher&& other) noexcept = default;
Cipher& Cipher::operator=(Cipher&& other) noexcept = default;
Cipher::~Cipher() = default;

void Cipher::encrypt(std::string_view plain, char* out, std::string_view associated) {
  const Nonce nonce = next_nonce();
  EVP_CIPHER_CTX* openssl = openssl_for(plain.size(), associated);
  if (openssl == nullptr ||
      !run_openssl(openssl, Direction::encrypt, nonce.data(), plain, as_bytes(out))) {
    seal_with_sodium(nonce, plain, out, associated);
  }
}

std::optional<std::string_view> Cipher::decrypt(std::span<char> sealed,
                                                std::string_view associated) {
  if (sealed.size() < kTagBytes) return std::nullopt;
  const Nonce nonce = next_nonce();
  const std::string_view text(sealed.data(), sealed.size() - kTagBytes);
  EVP_CIPHER_CTX* openssl = openssl_for(text.size(), associated);
  const bool genuine = openssl != nullptr ? run_openssl(openssl, Direction::decrypt, nonce.data(),
                                                        text, as_bytes(sealed.data()))
                                          : open_with_sodium(nonce, sealed, associated);
  if (!genuine) return std::nullopt;
  return text;
}

Cipher::Nonce Cipher::nonce_of(std::uint64_t counter) const {
  const std::uint64_t ordered = aes_ ? htobe64(counter) : htole64(counter);
  Nonce nonce{};
  std::memcpy(&nonce[4], &ordered, sizeof ordered);
  return nonce;
}

Cipher::Nonce Cipher::next_nonce() {
  if (aes_ && counter_ != 0 && counter_ % kRecordsPerAesKey == 0) rekey();
  return nonce_of(counter_++);
}

void Cipher::rekey() {
  const SecretBytes zeros{};
  std::array<char, sizeof zeros + kTagBytes> sealed{};
  seal_with_sodium(nonce_of(UINT64_MAX), as_chars(zeros), sealed.data(), {});
  std::memcpy(key_.data(), sealed.data(), key_.size());
  sodium_memzero(sealed.data(), sealed.size());
  aes_ = std::make_unique<AesSchedule>(key_);
  openssl_.reset();
}

void Cipher::seal_with_sodium(const Nonce& nonce, std::string_view plain, char* out,
                              std::string_view associated) const {
  const auto seal = [&](auto function, const auto* key) {
    function(as_bytes(out), nullptr, as_bytes(plain.data()), plain.size(),
             as_bytes(associated.data()), associated.size(), nullptr, nonce.data(), key);
  };
  aes_ ? seal(crypto_aead_aes256gcm_encrypt_afternm, &aes_->state)
       : seal(crypto_aead_chacha20poly1305_ietf_encrypt, key_.data());
}

bool Cipher::open_with_sodium(const Nonce& nonce, std::span<char> sealed,
                              std::string_view associated) const {
  const auto open = [&](auto function, const auto* key) {
    std::uint8_t* bytes = as_bytes(sealed.data());
    return function(bytes, nullptr, nullptr, bytes, sealed.size(), as_bytes(associated.data()),
                    associated.size(), nonce.data(), key) == 0;
  };
  return aes_ ? open(crypto_aead_aes256gcm_decrypt_afternm, &aes_->state)
              : open(crypto_aead_chacha20poly1305_ietf_decrypt, key_.data());
}

EVP_CIPHER_CTX* Cipher::openssl_for(std::size_t size, std::string_view associated) {
  if (size < kOpenSslFromBytes || !associated.empty()) return nullptr;
  // Null if OpenSSL is configured without them.
  static const EVP_CIPHER* const chacha = EVP_CIPHER_fetch(nullptr, "ChaCha20-Poly1305", nullptr);
  static const EVP_CIPHER* const aes = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  const EVP_CIPHER* const cipher = aes_ ? aes : chacha;
  if (!openssl_ && cipher != nullptr) {
    openssl_.reset(EVP_CIPHER_CTX_new());
    if (openssl_ &&
        EVP_CipherInit_ex2(openssl_.get(), cipher, key_.data(), nullptr, 1, nullptr) != 1) {
      openssl_.reset();
    }
  }
  return openssl_.get();
}

}  // namespace hivekad::net
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
