#include "core/owner_key.hpp"

#include <optional>
#include <stdexcept>

#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>
#include <sodium.h>

#include "core/crypto.hpp"
#include "core/rsa.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed
namespace hivekad {
namespace {

constexpr std::string_view kType = "ssh-rsa";
constexpr std::string_view kTextPrefix = "ssh-rsa ";

/// Real keys have 65537. A huge exponent would make verifying as slow as signing.
constexpr std::size_t kMaxExponentBytes = 8;

using Number = std::unique_ptr<BIGNUM, void (*)(BIGNUM*)>;

std::string to_base64(std::string_view bytes, int variant = sodium_base64_VARIANT_ORIGINAL) {
  std::string text(sodium_base64_encoded_len(bytes.size(), variant), '\0');
  sodium_bin2base64(text.data(), text.size(), as_bytes(bytes.data()), bytes.size(), variant);
  text.pop_back();
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  if (sodium_base642bin(as_bytes(bytes.data()), bytes.size(), text.data(), text.size(), nullptr,
                        &size, nullptr, sodium_base64_VARIANT_ORIGINAL) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

// OpenSSH's blob is three fields, each after its 32-bit length: the type, exponent and modulus.

std::optional<std::string> blob_of(std::string_view text) {
  if (!text.starts_with(kTextPrefix)) return std::nullopt;
  return from_base64(text.substr(kTextPrefix.size()));
}

void append_field(std::string& blob, std::string_view field) {
  for (int shift = 24; shift >= 0; shift -= 8) blob += static_cast<char>(field.size() >> shift);
  blob += field;
}

/// Empty if the blob is cut short.
std::string_view take_field(std::string_view& blob) {
  if (blob.size() < 4) return {};
  std::size_t size = 0;
  for (const char byte : blob.substr(0, 4)) size = size << 8 | static_cast<std::uint8_t>(byte);
  if (size > blob.size() - 4) return {};
  const std::string_view field = blob.substr(4, size);
  blob.remove_prefix(4 + size);
  return field;
}

std::string to_openssh(const OpenSslKey& key) {
  std::string blob;
  append_field(blob, kType);
  for (const char* name : {OSSL_PKEY_PARAM_RSA_E, OSSL_PKEY_PARAM_RSA_N}) {
    BIGNUM* raw = nullptr;
    if (EVP_PKEY_get_bn_param(key.get(), name, &raw) != 1) {
      throw std::runtime_error("OpenSSL cannot encode an RSA key");
    }
    const Number number(raw, BN_free);
    // With room for a sign bit.
    const int size = BN_num_bits(raw) / 8 + 1;
    std::string field(static_cast<std::size_t>(size), '\0');
    BN_bn2binpad(raw, as_bytes(field.data()), size);
    append_field(blob, field);
  }
  return std::string(kTextPrefix) + to_base64(blob);
}

Number to_number(std::string_view bytes) {
  return {BN_bin2bn(as_bytes(bytes.data()), static_cast<int>(bytes.size()), nullptr), BN_free};
}

template <class T>
std::unique_ptr<T, void (*)(T*)> owned(T* object, void (*release)(T*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

/// Null if the numbers make no key.
OpenSslKey public_key_of(std::string_view exponent, std::string_view modulus) {
  const Number e = to_number(exponent);
  const Number n = to_number(modulus);
  EVP_PKEY* key = nullptr;
  // With an exponent of 1, anybody could sign.
  if (e && n && exponent.size() <= kMaxExponentBytes && BN_is_one(e.get()) == 0) {
    const auto builder = owned(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, e.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, n.get());
    const auto fields = owned(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
    const auto maker =
        owned(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr), EVP_PKEY_CTX_free);
    if (EVP_PKEY_fromdata_init(maker.get()) == 1) {
      EVP_PKEY_fromdata(maker.get(), &key, EVP_PKEY_PUBLIC_KEY, fields.get());
    }
  }
  return {key, EVP_PKEY_free};
}

/// `init` starts signing or verifying. Null if it fails.
Digest start_pss(decltype(EVP_DigestSignInit) init, const OpenSslKey& key, int salt_length) {
  Digest digest = owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_PKEY_CTX* settings = nullptr;
  if (init(digest.get(), &settings, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) != 1 ||
      EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, salt_length) != 1) {
    digest.reset();
  }
  return digest;
}

}  // namespace

struct OwnerKey::State {
  explicit State(OpenSslKey rsa) : key(std::move(rsa)), openssh(to_openssh(key)) {}

  OpenSslKey key;
  std::string openssh;
};

OwnerKey OwnerKey::generate() {
  return OwnerKey(std::make_shared<State>(generate_rsa()));
}

Result<OwnerKey> OwnerKey::load(const std::filesystem::path& path) {
  auto rsa = load_private_rsa(path);
  if (!rsa) return rsa.error();
  const OwnerKey key(std::make_shared<State>(std::move(*rsa)));
  // As a holder will see it.
  const auto theirs = from_openssh(key.openssh());
  if (theirs && theirs->verify("", key.sign(""))) return key;
  return unusable_key_file(path, "the RSA key is damaged");
}

Result<OwnerKey> OwnerKey::from_openssh(std::string_view text) {
  const Error misshapen{ErrorCode::malformed, "it is not an RSA key in OpenSSH's form"};
  const auto blob = blob_of(text);
  if (!blob) return misshapen;
  std::string_view rest = *blob;
  if (take_field(rest) != kType) return misshapen;
  const std::string_view exponent = take_field(rest);
  OpenSslKey rsa = public_key_of(exponent, take_field(rest));
  if (const auto sound = check_rsa(rsa); !sound) return sound.error();
  const OwnerKey key(std::make_shared<State>(std::move(rsa)));
  // One spelling for each key, so that an owner has one tag and one fingerprint.
  if (key.openssh() != text) return misshapen;
  return key;
}

const std::string& OwnerKey::openssh() const {
  return state_->openssh;
}

std::string OwnerKey::sign(std::string_view message) const {
  auto size = static_cast<std::size_t>(EVP_PKEY_get_size(state_->key.get()));
  std::string signature(size, '\0');
  const Digest digest = start_pss(EVP_DigestSignInit, state_->key, RSA_PSS_SALTLEN_MAX);
  const bool done = digest && EVP_DigestSign(digest.get(), as_bytes(signature.data()), &size,
                                             as_bytes(message.data()), message.size()) == 1;
  ERR_clear_error();
  // Only a damaged key fails, and load() refuses it because this does not verify.
  return done ? to_base64(signature) : std::string();
}

bool OwnerKey::verify(std::string_view message, std::string_view signature) const {
  if (signature.size() > kMaxRsaBits / 4) return false;
  const auto bytes = from_base64(signature);
  const Digest digest = start_pss(EVP_DigestVerifyInit, state_->key, RSA_PSS_SALTLEN_AUTO);
  const bool valid = bytes && digest &&
                     EVP_DigestVerify(digest.get(), as_bytes(bytes->data()), bytes->size(),
                                      as_bytes(message.data()), message.size()) == 1;
  ERR_clear_error();
  return valid;
}

std::string fingerprint_of(std::string_view openssh) {
  const auto blob = blob_of(openssh);
  if (!blob) return {};
  return "SHA256:" + to_base64(as_chars(sha256(*blob)), sodium_base64_VARIANT_ORIGINAL_NO_PADDING);
}

}  // namespace hivekad
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
