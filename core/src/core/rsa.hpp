#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include <openssl/err.h>
#include <openssl/evp.h>

#include <hivekad/result.hpp>

// What identities and the keys of records' owners share. Only core's sources include this.

namespace hivekad {

// libp2p's bounds. The upper one keeps a peer from making us verify for long.
inline constexpr int kMinRsaBits = 2048;
inline constexpr int kMaxRsaBits = 8192;

inline constexpr std::size_t kLongestKeyFile = 64 * 1024;

using RsaKey = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;
using Digest = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

RsaKey generate_rsa();

/// Whether it is an RSA key of a size within the bounds. It may be null.
Result<> check_rsa(const RsaKey& key);

/// From a file in libp2p's format, PEM or DER.
Result<RsaKey> load_private_rsa(const std::filesystem::path& path);

Error unusable_key_file(const std::filesystem::path& path, std::string_view why);

}  // namespace hivekad
