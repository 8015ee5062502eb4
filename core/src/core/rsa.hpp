#pragma once

#include <filesystem>
#include <string_view>

#include <hivekad/result.hpp>

#include "core/openssl_key.hpp"

// What identities and the keys of records' owners share. Only core's sources include this.

namespace hivekad {

// libp2p's bounds. The upper one keeps a peer from making us verify for long.
inline constexpr int kMinRsaBits = 2048;
inline constexpr int kMaxRsaBits = 8192;

inline constexpr std::size_t kLongestKeyFile = 64 * 1024;

OpenSslKey generate_rsa();

/// Whether it is an RSA key of a size within the bounds. It may be null.
Result<> check_rsa(const OpenSslKey& key);

/// From a file in libp2p's format, PEM or DER.
Result<OpenSslKey> load_private_rsa(const std::filesystem::path& path);

Error unusable_key_file(const std::filesystem::path& path, std::string_view why);

}  // namespace hivekad
