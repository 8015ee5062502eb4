#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>

// The part of libp2p's Kademlia that turns peer ids into addresses.

namespace hivekad::net {

inline constexpr std::string_view kKadProtocol = "/ipfs/kad/1.0.0";
inline constexpr std::size_t kMaxKadMessageBytes = 256 << 10;

struct KadPeer {
  PeerId id;
  /// As pack_addresses() writes them.
  std::string addresses;
};

struct KadMessage {
  static constexpr std::uint64_t kGetValue = 1;
  static constexpr std::uint64_t kGetProviders = 3;
  static constexpr std::uint64_t kFindNode = 4;

  std::uint64_t type = kFindNode;
  std::string key;
  std::vector<KadPeer> peers;
};

std::string encode_kad(const KadMessage& message);
/// Keeps no more peers than an honest reply has.
std::optional<KadMessage> decode_kad(std::string_view bytes);

}  // namespace hivekad::net
