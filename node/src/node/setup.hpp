#pragma once

#include <memory>
#include <vector>

#include <hivekad/node_options.hpp>

#include "core/keys.hpp"
#include "dht/config.hpp"
#include "net/host.hpp"
#include "node/data_dir.hpp"
#include "node/reachability.hpp"

namespace hivekad::node {

/// NodeOptions after checking, with the files that they name opened.
struct Setup {
  DataDir folder;
  std::unique_ptr<Store> store;
  PrivateKey identity;
  /// If so, another process may have it too.
  bool is_identity_from_file = false;
  std::vector<net::Multiaddr> seeds;
  std::vector<net::Multiaddr> listen;
  /// Whether to listen everywhere once a peer of the swarm turns out to be on another machine.
  bool may_listen_everywhere = false;
  bool is_transport_only = false;
  /// Whether to answer searches for peers' addresses.
  bool serves_peer_routing = false;
  net::HostOptions host;
  ReachabilityPlan reachability;
  dht::Config dht;
  /// With none left unset.
  Limits limits;
  std::vector<Validator> validators;
};

/// Bad options are found before anything on disk is touched.
Result<Setup> prepare(const NodeOptions& options);

}  // namespace hivekad::node
