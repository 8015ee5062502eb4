#include "net/multiaddr.hpp"

#include <algorithm>
#include <array>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "net/multiaddr_parts.hpp"

namespace hivekad::net {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kLongestQuote = 200;

/// In the order of TcpTarget::Kind.
constexpr std::array kHostCodes{PartCode::ip4, PartCode::ip6, PartCode::dns, PartCode::dns4,
                                PartCode::dns6};

/// Rewrites HOST:PORT, and whatever follows it from a slash on, as a multiaddr's text.
Result<std::string> from_host_and_port(std::string_view text) {
  const std::string_view front = text.substr(0, text.find('/'));
  const std::string_view rest = text.substr(front.size());
  const std::size_t colon = front.rfind(':');
  if (colon == front.npos || colon == 0 || colon + 1 == front.size() || front.ends_with(']')) {
    return fail(ErrorCode::invalid_argument,
                "expected HOST:PORT or a multiaddr such as /ip4/10.0.0.1/tcp/4001");
  }
  std::string_view host = front.substr(0, colon);
  std::string_view protocol = host.find_first_not_of("0123456789.") == host.npos ? "ip4" : "dns";
  std::string zone;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    protocol = "ip6";
    if (const std::size_t mark = host.find('%'); mark != host.npos) {
      zone = fmt::format("/ip6zone/{}", host.substr(mark + 1));
      host = host.substr(0, mark);
    }
  } else if (host.find(':') != host.npos) {
    return fail(ErrorCode::invalid_argument, "an IPv6 address needs brackets, as in [::1]:4001");
  }
  return fmt::format("{}/{}/{}/tcp/{}{}", zone, protocol, host, front.substr(colon + 1), rest);
}

Result<std::string> to_binary(std::string_view text) {
  while (text.ends_with('/')) text.remove_suffix(1);
  if (text.empty()) return fail(ErrorCode::invalid_argument, "it is empty");
  if (!text.starts_with('/')) {
    const auto rewritten = from_host_and_port(text);
    return rewritten ? to_binary(*rewritten) : rewritten;
  }
  std::string bytes;
  while (!text.empty()) {
    if (auto parsed = parse_part(text, bytes); !parsed) return parsed.error();
  }
  return bytes;
}

/// Removes a leading /ip6zone part, and returns its value.
std::string_view take_zone(std::string_view& bytes) {
  return bytes.starts_with(static_cast<char>(PartCode::ip6zone)) ? take_part(bytes)->value : "";
}

/// The leading IP address, or nothing. IPv4 inside IPv6 comes back as IPv4.
std::string_view leading_ip(std::string_view bytes) {
  take_zone(bytes);
  const auto part = take_part(bytes);
  if (!part || (part->code != PartCode::ip4 && part->code != PartCode::ip6)) return {};
  constexpr auto kMapped = "\0\0\0\0\0\0\0\0\0\0\xff\xff"sv;
  return part->value.starts_with(kMapped) ? part->value.substr(kMapped.size()) : part->value;
}

/// Splits off a final /p2p part; the second half is its value, or empty.
std::pair<std::string_view, std::string_view> split_peer(std::string_view bytes) {
  std::string_view rest = bytes;
  std::size_t start = 0;
  while (const auto part = take_part(rest)) {
    if (rest.empty() && part->code == PartCode::p2p) return {bytes.substr(0, start), part->value};
    start = bytes.size() - rest.size();
  }
  return {bytes, {}};
}

}  // namespace

Multiaddr::Multiaddr(const TcpTarget& target) {
  if (!target.zone.empty()) append_part(bytes_, {PartCode::ip6zone, target.zone});
  append_part(bytes_, {kHostCodes[static_cast<std::size_t>(target.kind)], target.host});
  append_part(bytes_, {PartCode::tcp, port_bytes(target.port)});
}

Result<Multiaddr> Multiaddr::parse(std::string_view text) {
  text = trim(text);
  auto bytes = to_binary(text);
  if (!bytes) {
    return bytes.error().within(fmt::format("bad address '{}'", printable(text, kLongestQuote)));
  }
  return Multiaddr(std::move(*bytes));
}

Result<Multiaddr> Multiaddr::from_bytes(std::string_view bytes) {
  std::string_view rest = bytes;
  while (take_part(rest)) {
  }
  if (bytes.empty() || !rest.empty()) {
    return fail(ErrorCode::malformed, "a binary address is unreadable from byte {} of {}",
                bytes.size() - rest.size(), bytes.size());
  }
  return Multiaddr(std::string(bytes));
}

std::string Multiaddr::to_string() const {
  std::string text;
  std::string_view rest = bytes_;
  while (const auto part = take_part(rest)) text += net::to_string(*part);
  return text;
}

std::optional<PeerId> Multiaddr::peer() const {
  const std::string_view id = split_peer(bytes_).second;
  if (id.empty()) return std::nullopt;
  return PeerId::from_bytes(id).value();
}

Multiaddr Multiaddr::without_peer() const {
  return Multiaddr(std::string(split_peer(bytes_).first));
}

Multiaddr Multiaddr::with_peer(const PeerId& peer) const {
  Multiaddr address = without_peer();
  if (!peer.empty()) append_part(address.bytes_, {PartCode::p2p, peer.bytes()});
  return address;
}

std::optional<TcpTarget> Multiaddr::tcp() const {
  std::string_view rest = split_peer(bytes_).first;
  const std::string_view zone = take_zone(rest);
  const auto host = take_part(rest);
  const auto port = take_part(rest);
  if (!host || !port || port->code != PartCode::tcp || !rest.empty()) return std::nullopt;
  const auto* kind = std::ranges::find(kHostCodes, host->code);
  if (kind == kHostCodes.end() || (!zone.empty() && *kind != PartCode::ip6)) return std::nullopt;
  return TcpTarget{static_cast<TcpTarget::Kind>(kind - kHostCodes.begin()),
                   std::string(host->value), port_number(port->value), std::string(zone)};
}

std::optional<std::string> Multiaddr::dnsaddr() const {
  std::string_view rest = split_peer(bytes_).first;
  const auto part = take_part(rest);
  if (!part || part->code != PartCode::dnsaddr || !rest.empty()) return std::nullopt;
  return std::string(part->value);
}

bool Multiaddr::is_circuit() const {
  std::string_view rest = bytes_;
  while (const auto part = take_part(rest)) {
    if (part->code == PartCode::p2p_circuit) return true;
  }
  return false;
}

std::optional<Multiaddr> Multiaddr::relay() const {
  const std::string_view place = split_peer(bytes_).first;
  std::string_view rest = place;
  std::size_t start = 0;
  while (const auto part = take_part(rest)) {
    if (part->code == PartCode::p2p_circuit) break;
    start = place.size() - rest.size();
  }
  if (start == place.size() || !rest.empty()) return std::nullopt;
  Multiaddr relay{std::string(place.substr(0, start))};
  if (!relay.peer() || !(relay.is_direct() || relay.without_peer().empty())) return std::nullopt;
  return relay;
}

Multiaddr Multiaddr::circuit() const {
  Multiaddr address = *this;
  append_part(address.bytes_, {PartCode::p2p_circuit, {}});
  return address;
}

std::string_view Multiaddr::ip() const {
  return leading_ip(bytes_);
}

bool Multiaddr::is_loopback() const {
  const std::string_view ip = leading_ip(bytes_);
  return ip.size() == 4 ? ip[0] == 127 : ip == "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1"sv;
}

bool Multiaddr::has_zone() const {
  std::string_view rest = bytes_;
  return !take_zone(rest).empty();
}

bool Multiaddr::is_private() const {
  const std::string_view ip = leading_ip(bytes_);
  if (ip.empty()) return false;
  if (is_loopback()) return true;
  const auto first = static_cast<unsigned char>(ip[0]);
  const auto second = static_cast<unsigned char>(ip[1]);
  if (ip.size() == 16) return (first & 0xfe) == 0xfc || (first == 0xfe && (second & 0xc0) == 0x80);
  return first == 10 || (first == 172 && (second & 0xf0) == 16) ||
         (first == 192 && second == 168) || (first == 169 && second == 254) ||
         (first == 100 && (second & 0xc0) == 64);
}

bool Multiaddr::is_unspecified() const {
  const std::string_view ip = leading_ip(bytes_);
  return !ip.empty() && ip.find_first_not_of('\0') == ip.npos;
}

bool has_ip(std::span<const Multiaddr> addresses, const Multiaddr& wanted) {
  return std::ranges::any_of(addresses,
                             [&](const Multiaddr& one) { return one.ip() == wanted.ip(); });
}

}  // namespace hivekad::net
