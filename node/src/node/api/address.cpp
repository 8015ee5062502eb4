#include <array>

#include <arpa/inet.h>

#include <hivekad/address.hpp>

#include "net/io/resolver.hpp"

namespace hivekad {
namespace {

std::string host_of(const net::TcpTarget& target) {
  if (target.is_name()) return target.host;
  std::array<char, INET6_ADDRSTRLEN> text{};
  const int family = target.kind == net::TcpTarget::Kind::ip4 ? AF_INET : AF_INET6;
  return inet_ntop(family, target.host.data(), text.data(), text.size()) +
         (target.zone.empty() ? "" : "%" + target.zone);
}

Address parts_of(const net::Multiaddr& address) {
  const auto target = address.tcp();
  return {.text = address.to_string(),
          .location = address.without_peer().to_string(),
          .location_bytes = address.without_peer().bytes(),
          .peer = address.peer(),
          .host = target ? host_of(*target) : address.dnsaddr().value_or(""),
          .port = target ? target->port : std::uint16_t{0},
          .is_name = !net::name_in(address).empty(),
          .is_loopback = address.is_loopback(),
          .is_private = address.is_private()};
}

}  // namespace

Result<Address> Address::parse(std::string_view text) {
  const auto address = net::Multiaddr::parse(text);
  return address ? Result<Address>(parts_of(*address)) : address.error();
}

Result<Address> Address::from_bytes(std::string_view bytes) {
  const auto address = net::Multiaddr::from_bytes(bytes);
  return address ? Result<Address>(parts_of(*address)) : address.error();
}

Result<std::vector<Address>> Address::resolve() const {
  const auto address = net::Multiaddr::parse(text);
  if (!address || !address->is_direct()) {
    return Error{ErrorCode::invalid_argument, "the address has no host and TCP port"};
  }
  if (!is_name) return std::vector{parts_of(address->without_peer())};
  const auto found = net::resolve(*address);
  if (!found) return found.error();
  std::vector<Address> addresses;
  for (const net::Multiaddr& each : *found) {
    // A /dnsaddr may list host names.
    const auto ips = parts_of(each).resolve();
    if (ips) addresses.insert(addresses.end(), ips->begin(), ips->end());
  }
  if (addresses.empty()) return Error{ErrorCode::unreachable, "the name leads to no IP address"};
  return addresses;
}

}  // namespace hivekad
