#include <hivekad/key_files.hpp>

#include "core/keys.hpp"
#include "core/swarm_key.hpp"

namespace hivekad {

Result<PeerId> load_or_create_identity(const std::filesystem::path& path, KeyType type) {
  const auto key = load_or_create_key(path, type);
  return key ? Result<PeerId>(key->peer_id()) : key.error();
}

Result<> create_swarm_key_file(const std::filesystem::path& path) {
  return SwarmKey::generate().save(path);
}

Result<> check_swarm_key(std::string_view content) {
  const auto key = SwarmKey::parse(content);
  return key ? Result<>() : key.error();
}

Result<> check_swarm_key_file(const std::filesystem::path& path) {
  const auto key = SwarmKey::load(path);
  return key ? Result<>() : key.error();
}

}  // namespace hivekad
