#include "net/io/socket.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <system_error>

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <unistd.h>

#include <hivekad/errors.hpp>

namespace hivekad::net {

Socket::~Socket() {
  // Closing alone does nothing while a forked child, such as a data loader's worker, has a copy.
  if (descriptor_) ::shutdown(get(), SHUT_RDWR);
}

Result<Socket> Socket::open(const TcpTarget& address) {
  const int family = address.kind == TcpTarget::Kind::ip4 ? AF_INET : AF_INET6;
  Socket socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket.get() >= 0) return socket;
  const int cause = errno;
  return fail(cause == EAFNOSUPPORT ? ErrorCode::unsupported : ErrorCode::local_failure,
              "cannot open a socket: {}", describe_errno(cause));
}

void Socket::set_option(int level, int name, int value) const {
  ::setsockopt(get(), level, name, &value, sizeof value);
}

SocketAddress::SocketAddress(const TcpTarget& target) {
  if (target.kind == TcpTarget::Kind::ip4) {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(target.port)};
    std::memcpy(&address.sin_addr, target.host.data(), sizeof address.sin_addr);
    std::memcpy(&storage, &address, size = sizeof address);
  } else {
    sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(target.port)};
    std::memcpy(&address.sin6_addr, target.host.data(), sizeof address.sin6_addr);
    std::memcpy(&storage, &address, size = sizeof address);
  }
}

std::optional<TcpTarget> to_target(const sockaddr* address) {
  const auto bytes_of = [](const auto& ip) {
    return std::string(reinterpret_cast<const char*>(&ip), sizeof ip);
  };
  if (address != nullptr && address->sa_family == AF_INET) {
    sockaddr_in ip4{};
    std::memcpy(&ip4, address, sizeof ip4);
    return TcpTarget{TcpTarget::Kind::ip4, bytes_of(ip4.sin_addr), ntohs(ip4.sin_port)};
  }
  if (address != nullptr && address->sa_family == AF_INET6) {
    sockaddr_in6 ip6{};
    std::memcpy(&ip6, address, sizeof ip6);
    return TcpTarget{TcpTarget::Kind::ip6, bytes_of(ip6.sin6_addr), ntohs(ip6.sin6_port)};
  }
  return std::nullopt;
}

std::string describe_errno(int number) {
  std::string text = std::generic_category().message(number);
  text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  return text;
}

std::vector<Multiaddr> expand_wildcard(const Multiaddr& address) {
  const auto wildcard = address.tcp();
  if (!wildcard || !address.is_unspecified()) return {address};
  std::vector<Multiaddr> found;
  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) interfaces = nullptr;
  for (const ifaddrs* next = interfaces; next != nullptr; next = next->ifa_next) {
    auto target = to_target(next->ifa_addr);
    if (!target || target->kind != wildcard->kind || (next->ifa_flags & IFF_UP) == 0) continue;
    // A link-local address cannot be dialled without naming the dialler's own interface.
    if (target->kind == TcpTarget::Kind::ip6 && target->host.starts_with("\xfe\x80")) continue;
    target->port = wildcard->port;
    found.emplace_back(*target);
  }
  if (interfaces != nullptr) ::freeifaddrs(interfaces);
  std::ranges::stable_partition(found, [](const Multiaddr& one) { return !one.is_loopback(); });
  return found;
}

}  // namespace hivekad::net
