#pragma once

#include <string>
#include <string_view>

#include <hivekad/key_files.hpp>

#include "core/openssl_key.hpp"

// libp2p's two kinds of ECDSA keys. `secp256k1` has raw bytes: a compressed point, and a secret of
// 32 bytes. `ecdsa` has DER, and any curve. Only core's sources include this.

namespace hivekad {

OpenSslKey generate_ecdsa(KeyType type);

// Null if the data is no such key.
OpenSslKey parse_public_ecdsa(KeyType type, std::string_view data);
OpenSslKey parse_private_ecdsa(KeyType type, std::string_view data);

std::string secp256k1_public_data(const OpenSslKey& key);
std::string secp256k1_private_data(const OpenSslKey& key);

/// Of the two forms of a secp256k1 signature, some implementations take only this one.
std::string with_low_s(std::string_view signature);

}  // namespace hivekad
