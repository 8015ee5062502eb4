#include "core/ecdsa.hpp"

#include <memory>
#include <stdexcept>

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/obj_mac.h>
#include <sodium.h>

#include "core/crypto.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed
namespace hivekad {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kSecretBytes = 32;
constexpr std::size_t kPointBytes = 33;

// The DER around secp256k1's raw keys, which lets OpenSSL read them as it reads any other.
constexpr auto kBeforePoint =
    "\x30\x36\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x05\x2b\x81\x04\x00\x0a\x03\x22\x00"sv;
constexpr auto kBeforeSecret = "\x30\x2e\x02\x01\x01\x04\x20"sv;
constexpr auto kAfterSecret = "\xa0\x07\x06\x05\x2b\x81\x04\x00\x0a"sv;

using Number = std::unique_ptr<BIGNUM, void (*)(BIGNUM*)>;

/// Null unless it is a point on some elliptic curve.
OpenSslKey if_elliptic(OpenSslKey key) {
  const std::unique_ptr<EVP_PKEY_CTX, void (*)(EVP_PKEY_CTX*)> checker(
      key ? EVP_PKEY_CTX_new(key.get(), nullptr) : nullptr, EVP_PKEY_CTX_free);
  if (!checker || EVP_PKEY_get_base_id(key.get()) != EVP_PKEY_EC ||
      EVP_PKEY_public_check_quick(checker.get()) != 1)
    key.reset();
  ERR_clear_error();
  return key;
}

Number part_of(const OpenSslKey& key, const char* name) {
  BIGNUM* number = nullptr;
  if (EVP_PKEY_get_bn_param(key.get(), name, &number) != 1) {
    throw std::runtime_error("OpenSSL cannot take an ECDSA key apart");
  }
  return {number, BN_clear_free};
}

std::string bytes_of(const Number& number) {
  std::string bytes(kSecretBytes, '\0');
  BN_bn2binpad(number.get(), as_bytes(bytes.data()), kSecretBytes);
  return bytes;
}

}  // namespace

OpenSslKey generate_ecdsa(KeyType type) {
  const char* curve = type == KeyType::secp256k1 ? "secp256k1" : "P-256";
  OpenSslKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", curve), EVP_PKEY_free);
  if (!key) throw std::runtime_error("OpenSSL cannot generate an ECDSA key");
  return key;
}

OpenSslKey parse_public_ecdsa(KeyType type, std::string_view data) {
  if (type == KeyType::ecdsa) return if_elliptic(parse_public_der(data));
  if (data.size() != kPointBytes) return {nullptr, EVP_PKEY_free};
  return if_elliptic(parse_public_der(std::string(kBeforePoint).append(data)));
}

OpenSslKey parse_private_ecdsa(KeyType type, std::string_view data) {
  if (type == KeyType::ecdsa) return if_elliptic(parse_private_der(EVP_PKEY_EC, data));
  if (data.size() != kSecretBytes) return {nullptr, EVP_PKEY_free};
  std::string der;
  der.reserve(kBeforeSecret.size() + kSecretBytes + kAfterSecret.size());
  der.append(kBeforeSecret).append(data).append(kAfterSecret);
  OpenSslKey key = if_elliptic(parse_private_der(EVP_PKEY_EC, der));
  sodium_memzero(der.data(), der.size());
  return key;
}

std::string secp256k1_public_data(const OpenSslKey& key) {
  const bool is_odd = BN_is_odd(part_of(key, OSSL_PKEY_PARAM_EC_PUB_Y).get()) == 1;
  return (is_odd ? "\x03" : "\x02") + bytes_of(part_of(key, OSSL_PKEY_PARAM_EC_PUB_X));
}

std::string secp256k1_private_data(const OpenSslKey& key) {
  return bytes_of(part_of(key, OSSL_PKEY_PARAM_PRIV_KEY));
}

std::string with_low_s(std::string_view signature) {
  const unsigned char* next = as_bytes(signature.data());
  const std::unique_ptr<ECDSA_SIG, void (*)(ECDSA_SIG*)> parts(
      d2i_ECDSA_SIG(nullptr, &next, static_cast<long>(signature.size())), ECDSA_SIG_free);
  const std::unique_ptr<EC_GROUP, void (*)(EC_GROUP*)> curve(
      EC_GROUP_new_by_curve_name(NID_secp256k1), EC_GROUP_free);
  Number other(BN_new(), BN_free);
  if (!parts || !curve || !other) throw std::runtime_error("OpenSSL cannot read its own signature");
  const BIGNUM* s = ECDSA_SIG_get0_s(parts.get());
  BN_sub(other.get(), EC_GROUP_get0_order(curve.get()), s);
  if (BN_cmp(other.get(), s) < 0) {
    ECDSA_SIG_set0(parts.get(), BN_dup(ECDSA_SIG_get0_r(parts.get())), other.release());
  }
  return to_der(i2d_ECDSA_SIG, parts.get());
}

}  // namespace hivekad
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
