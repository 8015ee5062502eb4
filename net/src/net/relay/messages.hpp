#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <hivekad/peer_id.hpp>
#include <hivekad/time.hpp>

#include "net/multiaddr.hpp"

// Circuit relay v2. A peer speaks "hop" to a relay, to reserve a place or to be connected, and the
// relay speaks "stop" to the peer that is called.

namespace hivekad::net {

constexpr std::string_view kHopProtocol = "/libp2p/circuit/relay/0.2.0/hop";
constexpr std::string_view kStopProtocol = "/libp2p/circuit/relay/0.2.0/stop";

/// For each message that is waited for.
constexpr Duration kRelayTimeout = std::chrono::seconds(10);

enum class RelayStatus : std::uint64_t {
  none = 0,
  ok = 100,
  reservation_refused = 200,
  over_limit = 201,
  permission_denied = 202,
  connection_failed = 203,
  no_reservation = 204,
  malformed = 400,
  unexpected = 401,
};

/// What a relay means by a status other than `ok`.
Error relay_error(RelayStatus status);

struct CircuitLimit {
  Duration duration;
  std::uint64_t bytes;
};

/// What we use of a hop or stop message.
struct RelayMessage {
  enum class Type { malformed, reserve, connect, status };
  Type type = Type::malformed;
  /// Whom to connect to, or who calls.
  PeerId peer;
  /// `none` unless the type is `status`.
  RelayStatus status = RelayStatus::none;
  /// Of a reservation.
  UnixTime expiration = 0;
};

RelayMessage decode_hop(std::string_view message);
RelayMessage decode_stop(std::string_view message);

std::string hop_reserve();
std::string hop_connect(const PeerId& target);
std::string hop_status(RelayStatus status);
std::string hop_reserved(UnixTime expiration, std::span<const Multiaddr> relay, CircuitLimit limit);
std::string hop_connected(CircuitLimit limit);
std::string stop_connect(const PeerId& caller, CircuitLimit limit);
std::string stop_status(RelayStatus status);

}  // namespace hivekad::net
