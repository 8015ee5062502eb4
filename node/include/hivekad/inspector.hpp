#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/endpoint.hpp>

namespace hivekad {

/// What a peer says about itself when it is dialled, through libp2p's identify protocol.
struct PeerIdentity {
  PeerId peer_id;
  /// Such as "hivekad/1.2.0", with control characters escaped.
  std::string software;
  std::vector<std::string> addresses;
  /// Our own address, as the peer sees it.
  std::string observed_address;
  /// Whether it speaks hivekad's own DHT protocol, and not only hivemind's.
  bool is_native = false;
  /// Whether it was reached over loopback.
  bool is_local = false;
};

/// The answer to a DHT ping.
struct PingReply {
  /// Empty if the peer holds no records.
  std::optional<Id> node_id;
  Duration round_trip{};
  /// The seconds by which its clock is ahead of ours. Empty if it does not tell the time.
  std::optional<double> clock_offset;
};

/// What came of asking a peer to dial us, through libp2p's AutoNAT protocol.
struct DialBack {
  enum class Outcome {
    reached,
    failed,
    untried,  ///< The peer would not try, or gave no valid answer.
  };
  Outcome outcome = Outcome::untried;
  /// Where it reached us, if it says.
  std::string address;
};

/// Puts single questions to single peers, stock hivemind included, as `dhttool doctor` and `map`
/// do. The questions travel as the node's own requests do, but the node need not have joined a
/// swarm, and its routing table is not changed. Any thread may use it. Callbacks are as for a Node.
class Inspector {
 public:
  explicit Inspector(Node& node);

  /// Connects to the peer.
  Result<PeerIdentity> identify(const Callee& callee, const CallOptions& options = {});
  /// Pings twice and gives the quicker reply, since a first request also pays for its stream. It
  /// fails with `unsupported` if the peer has no DHT. Each ping has the node's request timeout.
  Result<PingReply> ping(const PeerId& peer, const CallOptions& options = {});
  /// The peer's routing table, nearest to its node id first.
  Result<std::vector<Peer>> contacts_of(const PeerId& peer, const Id& node_id,
                                        const CallOptions& options = {});
  Result<DialBack> dial_back(const PeerId& peer, const CallOptions& options = {});

  void async_identify(const Callee& callee, const CallOptions& options,
                      Callback<Result<PeerIdentity>> done);
  void async_ping(const PeerId& peer, const CallOptions& options, Callback<Result<PingReply>> done);
  void async_contacts_of(const PeerId& peer, const Id& node_id, const CallOptions& options,
                         Callback<Result<std::vector<Peer>>> done);
  void async_dial_back(const PeerId& peer, const CallOptions& options,
                       Callback<Result<DialBack>> done);

  /// The addresses that the node knows for the peer, from the peer itself or from others.
  std::vector<std::string> addresses_of(const PeerId& peer) const;

 private:
  std::shared_ptr<node::NodeImpl> node_;
};

}  // namespace hivekad
