#pragma once

#include <filesystem>
#include <string_view>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

// The key files that NodeOptions names, for programs that make or check them without a node.

namespace hivekad {

/// The numbers are libp2p's. Stock (unmodified) hivemind can load only an RSA identity.
enum class KeyType { rsa = 0, ed25519 = 1, secp256k1 = 2, ecdsa = 3 };

/// Returns the peer id of an identity file. A missing file is created with a new key of `type`,
/// readable only by its owner. An existing file is never overwritten, even if two processes race.
Result<PeerId> load_or_create_identity(const std::filesystem::path& path, KeyType type);

/// Writes the key of a new private swarm. An existing file is kept, and the error is `refused`.
Result<> create_swarm_key_file(const std::filesystem::path& path);

/// These check that a node would accept the argument as NodeOptions::swarm_key or swarm_key_file.
Result<> check_swarm_key(std::string_view content);
Result<> check_swarm_key_file(const std::filesystem::path& path);

}  // namespace hivekad
