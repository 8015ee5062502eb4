#pragma once

#include <string>
#include <vector>

#include <hivekad/address.hpp>
#include <hivekad/inspector.hpp>

#include "dhttool/swarm.hpp"

namespace hivekad::tools {

/// What a node shows of itself to anybody who connects.
struct Sighting {
  PeerIdentity identity;
  PingReply ping;
};

/// The node of an inspecting command. It joins nothing, and puts its questions to single peers.
class Probe {
 public:
  /// Starts the clock of --timeout.
  static Result<Probe> start(Swarm& swarm) {
    const auto options = swarm.settings();
    auto node = options ? swarm.stay_outside() : options.error();
    if (!node) return node.error();
    Probe probe(std::move(*node), swarm);
    for (const std::string& seed : options->initial_peers) {
      probe.seeds.push_back(Address::parse(seed).value());
    }
    probe.options = *options;
    return probe;
  }

  /// For a question that has to end by --timeout.
  CallOptions in_time() const { return {swarm_.time_left()}; }
  bool is_out_of_time() const { return swarm_.time_left() <= Duration(1); }

  /// A ping waits for the try to punch a hole, so the path may have changed since identify.
  Sighting sighting_of(PeerIdentity identity, const PingReply& ping) const {
    if (identity.path == Path::relayed) {
      for (const Connection& connection : node.connections()) {
        if (connection.peer_id == identity.peer_id) identity.path = connection.path;
      }
    }
    return {std::move(identity), ping};
  }

  Node node;
  Inspector inspector;
  std::vector<Address> seeds;
  NodeOptions options;

 private:
  Probe(Node started, const Swarm& swarm)
      : node(std::move(started)), inspector(node), swarm_(swarm) {}

  const Swarm& swarm_;
};

}  // namespace hivekad::tools
