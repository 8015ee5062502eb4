#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

namespace hivekad::net {

/// Where a TCP socket goes.
struct TcpTarget {
  enum class Kind { ip4, ip6, dns, dns4, dns6 };
  Kind kind;
  /// The 4 or 16 bytes of an IP address, or a name.
  std::string host;
  std::uint16_t port;
  /// The interface of a link-local IPv6 address, by its name or number.
  std::string zone;

  bool is_name() const { return kind != Kind::ip4 && kind != Kind::ip6; }
};

/// A libp2p address, such as /ip4/10.0.0.1/tcp/4001/p2p/12D3Koo... A default one is empty.
class Multiaddr {
 public:
  Multiaddr() = default;
  explicit Multiaddr(const TcpTarget& target);

  /// From the text form, or from HOST:PORT or [IPv6]:PORT, which /p2p/ID may follow.
  static Result<Multiaddr> parse(std::string_view text);
  static Result<Multiaddr> from_bytes(std::string_view bytes);

  const std::string& bytes() const { return bytes_; }
  /// Safe to print, whoever supplied the address.
  std::string to_string() const;
  bool empty() const { return bytes_.empty(); }

  /// The id in a final /p2p part.
  std::optional<PeerId> peer() const;
  Multiaddr without_peer() const;
  /// Replaces the final /p2p part, or adds one.
  Multiaddr with_peer(const PeerId& peer) const;

  /// Set if this is a host and a TCP port with at most a peer id after them.
  std::optional<TcpTarget> tcp() const;
  /// For /dnsaddr/NAME with at most a peer id after it, NAME. Its DNS records list addresses.
  std::optional<std::string> dnsaddr() const;
  /// Whether it can be dialled without a relay.
  bool is_direct() const { return tcp() || dnsaddr(); }
  /// Whether it goes through a relay.
  bool is_circuit() const;
  /// For RELAY/p2p-circuit with at most a peer id after it, RELAY: if that ends in the relay's id,
  /// and has a direct address or nothing before it.
  std::optional<Multiaddr> relay() const;
  /// This address with /p2p-circuit after it.
  Multiaddr circuit() const;

  /// The 4 or 16 bytes of the leading IP address, or nothing. It lasts as long as this object.
  std::string_view ip() const;

  /// 127.0.0.0/8 or ::1. No name counts, since only its look-up tells where it leads.
  bool is_loopback() const;
  /// Whether it names one of this machine's interfaces, so that no other machine could use it.
  bool has_zone() const;
  /// Loopback, link-local, or in a range that the internet does not route.
  bool is_private() const;
  /// 0.0.0.0 or ::.
  bool is_unspecified() const;

  friend auto operator<=>(const Multiaddr&, const Multiaddr&) = default;

 private:
  explicit Multiaddr(std::string bytes) : bytes_(std::move(bytes)) {}

  std::string bytes_;
};

/// Whether one of them has the IP address of `wanted`.
bool has_ip(std::span<const Multiaddr> addresses, const Multiaddr& wanted);

}  // namespace hivekad::net
