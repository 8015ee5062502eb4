#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

#include "core/keys.hpp"
#include "net/peer_info.hpp"

namespace hivekad::net {

constexpr std::string_view kIdentifyProtocol = "/ipfs/id/1.0.0";
constexpr std::string_view kIdentifyPushProtocol = "/ipfs/id/push/1.0.0";

/// A peer's lists are cut off here.
constexpr std::size_t kMaxPeerProtocols = 256;
constexpr std::size_t kMaxPeerAddresses = 64;

/// One or more length-prefixed messages, each within the 8 KiB that go-libp2p will read.
std::string encode_identity(const IdentifyInfo& identity, const PublicKey& key);

/// Adds one message, without its length, to what came before. It skips addresses that it cannot
/// read.
Result<> merge_identity(std::string_view message, IdentifyInfo& identity);

}  // namespace hivekad::net
