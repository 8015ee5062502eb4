#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <hivekad/result.hpp>

#include "net/io/descriptor_watcher.hpp"
#include "net/io/pipe.hpp"
#include "net/io/socket.hpp"
#include "net/loop.hpp"
#include "net/multiaddr.hpp"

namespace hivekad::net {

class TcpListener {
 public:
  /// An error is the system's lack of descriptors or memory. The listener then rests briefly.
  using Accepted = std::function<void(Result<std::unique_ptr<Pipe>> pipe)>;

  /// On an IP address.
  static Result<std::unique_ptr<TcpListener>> open(Loop& loop, const TcpTarget& address,
                                                   Accepted accepted);
  TcpListener(Loop& loop, Socket socket, Accepted accepted);

  /// With the real port.
  Multiaddr address() const;
  /// While the port is shared, a dial can be bound to it. So could another program's listener.
  void share_port(bool is_shared) const;

 private:
  void wait();
  void accept();

  Loop& loop_;
  Socket socket_;
  DescriptorWatcher watcher_;
  Timer rest_;
  Accepted accepted_;
};

/// Starts to connect to an IP address. The pipe can be written to at once. `from` may be the
/// address of another dial, or of one of `listeners`.
Result<std::unique_ptr<Pipe>> tcp_connect(
    Loop& loop, const TcpTarget& target, const std::optional<TcpTarget>& from = {},
    std::span<const std::unique_ptr<TcpListener>> listeners = {});

}  // namespace hivekad::net
