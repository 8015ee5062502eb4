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
  /// The peer's program, such as "hivekad/1.2.0", with control characters escaped.
  std::string software;
  std::vector<std::string> addresses;
  /// Our own address, as the peer sees it.
  std::string observed_address;
  /// Whether the peer speaks hivekad's own (native) DHT protocol, and not only hivemind's.
  bool is_native = false;
  /// Whether the peer was reached over loopback.
  bool is_local = false;
  Path path = Path::direct;
};

/// The answer to a DHT ping.
struct PingReply {
  /// Empty if the peer holds no records.
  std::optional<Id> node_id;
  Duration round_trip{};
  /// How many seconds the peer's clock is ahead of ours. Empty if the peer did not give its time.
  std::optional<double> clock_offset;
};

/// The result of asking a peer to dial this node, through libp2p's AutoNAT protocol.
struct DialBack {
  enum class Outcome {
    reached,
    failed,
    untried,  ///< The peer would not try, or gave no valid answer.
  };
  Outcome outcome = Outcome::untried;
  /// The address at which the peer reached this node, if it reported one.
  std::string address;
};

/// Sends diagnostic requests to individual peers, including stock hivemind, as `dhttool doctor` and
/// `dhttool map` do. The requests travel the same way as the node's own, but the node need not have
/// joined a swarm, and its routing table is not changed. An Inspector is thread-safe. Callbacks
/// follow the rules described at Node.
class Inspector {
 public:
  explicit Inspector(Node& node);

  /// Connects to the peer, and returns what it says about itself.
  Result<PeerIdentity> identify(const Callee& callee, const CallOptions& options = {});
  /// Pings twice and returns the quicker reply, since the first request also has to open a stream.
  /// Each ping gets NodeOptions::request_timeout. Fails with `unsupported` if the peer has no DHT.
  Result<PingReply> ping(const PeerId& peer, const CallOptions& options = {});
  /// Returns the peer's routing table, with the contacts nearest to its `node_id` first.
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

  /// Returns the peer's known addresses, whether they came from the peer itself or from others.
  std::vector<std::string> addresses_of(const PeerId& peer) const;

 private:
  std::shared_ptr<node::NodeImpl> node_;
};

}  // namespace hivekad
