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
  return inet_ntop(family, target.host.data(), text.data(), text.size());
}

Address parts_of(const net::Multiaddr& address) {
  const auto target = address.tcp();
  return {.text = address.to_string(),
          .location = address.without_peer().to_string(),
          .peer = address.peer(),
          .host = target ? host_of(*target) : "",
          .port = target ? target->port : std::uint16_t{0},
          .is_name = target && target->is_name(),
          .is_loopback = address.is_loopback(),
          .is_private = address.is_private()};
}

}  // namespace

Result<Address> Address::parse(std::string_view text) {
  const auto address = net::Multiaddr::parse(text);
  return address ? Result<Address>(parts_of(*address)) : address.error();
}

Result<std::vector<Address>> Address::resolve() const {
  const auto address = net::Multiaddr::parse(text);
  const auto target = address ? address->tcp() : std::nullopt;
  if (!target) return Error{ErrorCode::invalid_argument, "the address has no host and TCP port"};
  const auto found = target->is_name() ? net::resolve(*target) : std::vector{*target};
  if (!found) return found.error();
  std::vector<Address> addresses;
  for (const net::TcpTarget& each : *found) addresses.push_back(parts_of(net::Multiaddr(each)));
  return addresses;
}

}  // namespace hivekad
