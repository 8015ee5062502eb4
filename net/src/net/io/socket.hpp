#pragma once

#include <optional>
#include <string>
#include <utility>

#include <sys/socket.h>

#include <hivekad/files.hpp>
#include <hivekad/result.hpp>

#include "net/multiaddr.hpp"

namespace hivekad::net {

/// Owns a socket's descriptor.
class Socket {
 public:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept = default;
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  /// A TCP socket of that address's family, which never blocks and is closed on exec.
  static Result<Socket> open(const TcpTarget& address);

  int get() const { return descriptor_.get(); }
  void set_option(int level, int name, int value) const;
  TcpTarget local_address() const;

 private:
  Descriptor descriptor_;
};

/// An IP address and a port, as the system calls want them.
struct SocketAddress {
  SocketAddress() = default;
  /// The target must not be a name.
  explicit SocketAddress(const TcpTarget& target);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

/// Empty unless it is IPv4 or IPv6.
std::optional<TcpTarget> to_target(const sockaddr* address);

/// The system's words for an errno, starting in lower case.
std::string describe_errno(int number);

}  // namespace hivekad::net
