#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

namespace hivekad {

/// A parsed address, for programs that check, sort or explain addresses. A Node takes addresses as
/// text, and does not need this type.
struct Address {
  /// Parses a multiaddr, HOST:PORT or [IPv6]:PORT. Each may be followed by /p2p/ID.
  static Result<Address> parse(std::string_view text);
  /// Parses a multiaddr in the binary form that peers exchange.
  static Result<Address> from_bytes(std::string_view bytes);

  /// Resolves the host name, which blocks, and returns one Address for each of its IP addresses. If
  /// the host is an IP address already, the one result has just that address and the port.
  Result<std::vector<Address>> resolve() const;

  /// The whole address as a multiaddr, such as "/ip4/192.0.2.1/tcp/4001/p2p/12D3Koo...".
  std::string text;
  /// `text` without its final peer id.
  std::string location;
  /// `location` in the binary form.
  std::string location_bytes;
  std::optional<PeerId> peer;

  /// An IP address, or the name of a host or a /dnsaddr. Empty unless the address can be dialled
  /// directly over TCP.
  std::string host;
  std::uint16_t port = 0;
  bool is_name = false;
  /// Both are false for a host name.
  bool is_loopback = false;
  bool is_private = false;
};

}  // namespace hivekad
