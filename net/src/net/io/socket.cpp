#include "net/io/socket.hpp"

#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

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

TcpTarget Socket::local_address() const {
  SocketAddress local;
  ::getsockname(get(), local.get(), &local.size);
  return to_target(local.get()).value();
}

SocketAddress::SocketAddress(const TcpTarget& target) {
  if (target.kind == TcpTarget::Kind::ip4) {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(target.port)};
    std::memcpy(&address.sin_addr, target.host.data(), sizeof address.sin_addr);
    std::memcpy(&storage, &address, size = sizeof address);
  } else {
    sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(target.port)};
    if (!target.zone.empty()) {
      const unsigned named = ::if_nametoindex(target.zone.c_str());
      address.sin6_scope_id = named != 0 ? named : std::strtoul(target.zone.c_str(), nullptr, 10);
    }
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
    return TcpTarget{TcpTarget::Kind::ip6, bytes_of(ip6.sin6_addr), ntohs(ip6.sin6_port),
                     ip6.sin6_scope_id == 0 ? "" : std::to_string(ip6.sin6_scope_id)};
  }
  return std::nullopt;
}

std::string describe_errno(int number) {
  std::string text = std::generic_category().message(number);
  text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  return text;
}

}  // namespace hivekad::net
