#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "net/nat/dial_back.hpp"

// AutoNAT v1: "dial me, and tell me whether it worked".

namespace hivekad::net {

constexpr std::string_view kAutoNatProtocol = "/libp2p/autonat/1.0.0";

/// Dials the ports that an asker names, but only on the IP address that it is connected from.
/// `dial_backs` must last until the host is closed.
///
/// A stock peer takes any success to mean that it is public. So one that we see on a private
/// address or on our own is refused, as go-libp2p does. Peers that serve `discerning_protocol` know
/// better.
Result<> serve_autonat(Loop& loop, Host& host, DialBacks& dial_backs,
                       std::string_view discerning_protocol);

struct DialReport {
  enum class Outcome {
    reached,
    failed,
    untried,  ///< The peer refused, or gave no sound answer.
  };
  Outcome outcome = Outcome::untried;
  /// Where we were reached, if the peer says.
  Multiaddr address;
};

/// `done` is called once, and not before this returns.
void ask_for_dial_back(Loop& loop, Host& host, const PeerId& peer,
                       std::span<const Multiaddr> addresses,
                       std::function<void(const DialReport&)> done);

}  // namespace hivekad::net
