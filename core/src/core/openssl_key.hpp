#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include "core/crypto.hpp"

// Only core's sources include this.

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed
namespace hivekad {

using OpenSslKey = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;
using Digest = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

/// From a SubjectPublicKeyInfo. Null if it is none.
inline OpenSslKey parse_public_der(std::string_view der) {
  const unsigned char* next = as_bytes(der.data());
  return {d2i_PUBKEY(nullptr, &next, static_cast<long>(der.size())), EVP_PKEY_free};
}

/// `type` is an EVP_PKEY constant. Null if it is no such key.
inline OpenSslKey parse_private_der(int type, std::string_view der) {
  const unsigned char* next = as_bytes(der.data());
  return {d2i_PrivateKey(type, nullptr, &next, static_cast<long>(der.size())), EVP_PKEY_free};
}

template <class T>
std::string to_der(int (*write)(const T*, unsigned char**), T* object) {
  const int size = write(object, nullptr);
  if (size <= 0) throw std::runtime_error("OpenSSL cannot write DER");
  std::string der(static_cast<std::size_t>(size), '\0');
  unsigned char* next = as_bytes(der.data());
  write(object, &next);
  return der;
}

}  // namespace hivekad
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
