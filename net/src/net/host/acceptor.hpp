#pragma once

#include <list>
#include <memory>
#include <optional>

#include "net/host/dialler.hpp"
#include "net/host/handshake.hpp"
#include "net/io/tcp.hpp"

namespace hivekad::net {

/// Opens the listeners, and keeps the incoming connections that are not secured yet.
class Acceptor {
 public:
  Acceptor(Context& context, ConnectionManager& connections, Dialler& dialler)
      : context_(context), connections_(connections), dialler_(dialler) {}

  /// Returns the address with its real port.
  Result<Multiaddr> listen(const Multiaddr& address);
  /// Secures a pipe that a peer opened, within max_handshakes.
  void accept(std::unique_ptr<Pipe> pipe);
  void close();

 private:
  void warn(const Error& refusal);

  Context& context_;
  ConnectionManager& connections_;
  Dialler& dialler_;
  std::list<std::optional<Handshake>> handshakes_;  // oldest first
  Clock::time_point quiet_until_;
};

}  // namespace hivekad::net
