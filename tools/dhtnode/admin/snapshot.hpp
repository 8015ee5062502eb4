#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/node.hpp>

// What the metrics and the JSON documents are both made of.

namespace hivekad::tools::admin {

/// What the daemon knows, and its node does not say.
struct DaemonFacts {
  UnixTime started = unix_now();
  bool is_on_disk = false;
};

struct Snapshot {
  Snapshot(const Node& node, const DaemonFacts& daemon)
      : facts(daemon),
        peer_id(node.peer_id()),
        node_id(node.node_id()),
        addresses(node.addresses()),
        reachability(node.reachability()),
        status(node.status()),
        metrics(node.metrics()),
        lost_peers(node.lost_peers()) {}

  DaemonFacts facts;
  PeerId peer_id;
  Id node_id;
  std::vector<std::string> addresses;
  Reachability reachability;
  Status status;
  Metrics metrics;
  std::vector<LostPeer> lost_peers;
};

/// In the order of Reachability.
inline constexpr std::array<std::string_view, 4> kReachabilityNames = {"unknown", "direct",
                                                                       "relayed", "unreachable"};

inline constexpr std::array<std::pair<std::string_view, RequestMetrics Metrics::*>, 3>
    kRequestKinds = {{{"ping", &Metrics::ping}, {"find", &Metrics::find}, {"put", &Metrics::put}}};

/// Those that a node of ours gives.
inline constexpr std::array kOwnVerdicts = {
    Verdict::stored,  Verdict::superseded, Verdict::conflict, Verdict::expired,
    Verdict::invalid, Verdict::over_limit, Verdict::failed};

}  // namespace hivekad::tools::admin
