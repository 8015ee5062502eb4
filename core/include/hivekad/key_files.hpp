#pragma once

#include <filesystem>
#include <string_view>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

// The key files that NodeOptions names, for programs that make or check them without a node.

namespace hivekad {

/// Numbered as in libp2p's key messages. Stock hivemind can load only an RSA identity.
enum class KeyType { rsa = 0, ed25519 = 1 };

/// The peer id of an identity file. A missing file is made, with a new key of that type that only
/// its owner can read. An existing file is never overwritten, even when two processes race.
Result<PeerId> load_or_create_identity(const std::filesystem::path& path, KeyType type);

/// Writes the key of a new private swarm. If the file exists it stays, and the call is `refused`.
Result<> create_swarm_key_file(const std::filesystem::path& path);

/// Whether a node would accept this as NodeOptions::swarm_key, or as swarm_key_file.
Result<> check_swarm_key(std::string_view content);
Result<> check_swarm_key_file(const std::filesystem::path& path);

}  // namespace hivekad
