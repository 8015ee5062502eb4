#include "net/wire/secure_channel.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include <openssl/evp.h>
#include <sodium.h>

#include <hivekad/errors.hpp>

#include "core/crypto.hpp"
#include "net/byte_queue.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed or fixed
namespace hivekad::net {
namespace {

constexpr std::size_t kLengthBytes = 2;
/// OpenSSL's cipher is slower than libsodium's to start, and faster once it runs.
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

/// The size of the record that starts there, with its length, as far as it is known yet.
std::size_t record_size(std::span<const char> start) {
  if (start.size() < kLengthBytes) return kLengthBytes;
  const std::uint8_t* length = as_bytes(start.data());
  return kLengthBytes + (std::size_t{length[0]} << 8 | length[1]);
}

}  // namespace

SecretBytes::~SecretBytes() {
  sodium_memzero(data(), size());
}

void Cipher::FreeContext::operator()(EVP_CIPHER_CTX* context) const {
  EVP_CIPHER_CTX_free(context);
}

EVP_CIPHER_CTX* Cipher::openssl_for(std::size_t size, std::string_view associated) {
  if (size < kOpenSslFromBytes || !associated.empty()) return nullptr;
  // Null if OpenSSL is configured without it.
  static const EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, "ChaCha20-Poly1305", nullptr);
  if (!openssl_ && cipher != nullptr) {
    openssl_.reset(EVP_CIPHER_CTX_new());
    if (openssl_ &&
        EVP_CipherInit_ex2(openssl_.get(), cipher, key_.data(), nullptr, 1, nullptr) != 1) {
      openssl_.reset();
    }
  }
  return openssl_.get();
}

std::array<std::uint8_t, 12> Cipher::next_nonce() {
  std::array<std::uint8_t, 12> nonce{};
  for (std::size_t i = 0; i < 8; ++i) nonce[4 + i] = static_cast<std::uint8_t>(counter_ >> (8 * i));
  ++counter_;
  return nonce;
}

void Cipher::encrypt(std::string_view plain, char* out, std::string_view associated) {
  const auto nonce = next_nonce();
  EVP_CIPHER_CTX* openssl = openssl_for(plain.size(), associated);
  if (openssl != nullptr &&
      run_openssl(openssl, Direction::encrypt, nonce.data(), plain, as_bytes(out))) {
    return;
  }
  crypto_aead_chacha20poly1305_ietf_encrypt(as_bytes(out), nullptr, as_bytes(plain.data()),
                                            plain.size(), as_bytes(associated.data()),
                                            associated.size(), nullptr, nonce.data(), key_.data());
}

std::optional<std::string_view> Cipher::decrypt(std::span<char> sealed,
                                                std::string_view associated) {
  if (sealed.size() < kTagBytes) return std::nullopt;
  const auto nonce = next_nonce();
  const std::string_view text(sealed.data(), sealed.size() - kTagBytes);
  std::uint8_t* bytes = as_bytes(sealed.data());
  EVP_CIPHER_CTX* openssl = openssl_for(text.size(), associated);
  const bool genuine =
      openssl != nullptr
          ? run_openssl(openssl, Direction::decrypt, nonce.data(), text, bytes)
          : crypto_aead_chacha20poly1305_ietf_decrypt(
                bytes, nullptr, nullptr, bytes, sealed.size(), as_bytes(associated.data()),
                associated.size(), nonce.data(), key_.data()) == 0;
  if (!genuine) return std::nullopt;
  return text;
}

std::optional<std::span<char>> RecordReader::next(std::span<char>& input) {
  if (std::exchange(delivered_, false)) release(partial_);
  if (const std::size_t size = record_size(input); partial_.empty() && size <= input.size()) {
    const std::span<char> record = input.first(size);
    input = input.subspan(size);
    return record.subspan(kLengthBytes);
  }
  while (partial_.size() < record_size(partial_)) {
    if (input.empty()) return std::nullopt;
    const std::size_t count = std::min(input.size(), record_size(partial_) - partial_.size());
    partial_.append(input.data(), count);
    input = input.subspan(count);
  }
  delivered_ = true;
  return std::span(partial_).subspan(kLengthBytes);
}

std::string_view SecureChannel::seal(std::string_view plain, std::string& scratch,
                                     std::size_t kept) {
  const std::size_t records = (plain.size() + kMaxRecordText - 1) / kMaxRecordText;
  const std::size_t total = kept + plain.size() + records * (kLengthBytes + Cipher::kTagBytes);
  if (scratch.size() < total) scratch.resize(total);
  for (char* out = scratch.data() + kept; !plain.empty();) {
    const std::string_view text = plain.substr(0, kMaxRecordText);
    const std::size_t size = text.size() + Cipher::kTagBytes;
    out[0] = static_cast<char>(size >> 8);
    out[1] = static_cast<char>(size);
    sending_.encrypt(text, out + kLengthBytes);
    out += kLengthBytes + size;
    plain.remove_prefix(text.size());
  }
  return {scratch.data(), total};
}

Result<std::optional<std::string_view>> SecureChannel::open(std::span<char>& input) {
  const auto record = records_.next(input);
  if (!record) return std::nullopt;
  const auto text = receiving_.decrypt(*record);
  if (!text) return fail(ErrorCode::malformed, "a Noise record does not decrypt");
  return text;
}

}  // namespace hivekad::net
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
