#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

namespace hivekad {

/// The parts of an address, for programs that check, sort or explain addresses. A node takes the
/// text itself.
struct Address {
  /// From a multiaddr, or from HOST:PORT or [IPv6]:PORT, which /p2p/ID may follow.
  static Result<Address> parse(std::string_view text);

  /// Looks the host's name up, which blocks, and gives an address for each IP address that it has.
  /// An address that has an IP address already gives only that and its port.
  Result<std::vector<Address>> resolve() const;

  /// As a multiaddr, such as "/ip4/192.0.2.1/tcp/4001/p2p/12D3Koo...".
  std::string text;
  /// The same without its final peer id.
  std::string location;
  std::optional<PeerId> peer;

  /// An IP address or a name. It is empty unless the address can be dialled directly over TCP.
  std::string host;
  std::uint16_t port = 0;
  bool is_name = false;
  /// A name counts as neither of these.
  bool is_loopback = false;
  bool is_private = false;
};

}  // namespace hivekad
