#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "net/first_message.hpp"
#include "net/host/dialler.hpp"

namespace hivekad::net {

constexpr std::string_view kHolePunchProtocol = "/libp2p/dcutr";

/// Replaces relayed connections with direct ones, by libp2p's DCUtR. The peer that was called
/// through the relay starts it. The two swap addresses, and then dial each other at the same
/// moment, so that each NAT takes the other's packets for answers.
///
/// A stream cannot move to another connection, so new ones wait for the first try.
class HolePuncher {
 public:
  HolePuncher(Context& context, ConnectionManager& connections, Dialler& dialler)
      : context_(context), connections_(connections), dialler_(dialler) {}

  /// `role` is ours in the connection's handshake.
  void on_connection(const std::shared_ptr<Connection>& connection, Role role);
  /// Takes a stream that the peer opened.
  void answer(Stream stream);
  void close() { punches_.clear(); }

 private:
  struct Punch {
    explicit Punch(Loop& loop) : release(loop), next_step(loop) {}
    ~Punch() { release_streams(); }
    void release_streams() const;

    PeerId peer;
    /// Peers that call each other at once have two. The starter uses the one that it was called on.
    std::weak_ptr<Connection> inbound;
    std::weak_ptr<Connection> outbound;
    bool is_starter = false;
    /// Our end of the connection to the relay, and how the relay sees it.
    std::optional<TcpTarget> origin;
    Multiaddr observed;
    unsigned tries = 0;
    std::list<std::optional<Handshake>> dials;
    Timer release;
    Timer next_step;
    Lifetime lifetime;
  };

  void on_identified(Punch& punch, Role role);
  void start_try(Punch& punch);
  void dial(Punch& punch, const std::vector<Multiaddr>& addresses);
  void end_try(Punch& punch);
  void end(const Punch& punch) { punches_.erase(PeerId(punch.peer)); }

  Context& context_;
  ConnectionManager& connections_;
  Dialler& dialler_;
  std::map<PeerId, Punch> punches_;
};

}  // namespace hivekad::net
