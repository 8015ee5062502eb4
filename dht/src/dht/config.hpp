#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <hivekad/limits.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/record.hpp>
#include <hivekad/result.hpp>
#include <hivekad/time.hpp>

#include "core/logger.hpp"

namespace hivekad::dht {

struct Config {
  PeerId peer_id;
  /// Seeds all of the DHT's randomness.
  std::uint64_t random_seed = 0;
  /// What to call each seed in messages. The Environment dials them by their index.
  std::vector<std::string> seeds;
  bool client_only = false;
  std::size_t replicas = 5;
  Duration request_timeout = std::chrono::seconds(3);
  Duration seed_retry = std::chrono::seconds(30);
  /// The longest time between two refreshes of the routing table.
  Duration refresh_period = std::chrono::minutes(5);

  Limits limits;

  /// Signs a record if this node has the key of its owner.
  std::function<Result<Record>(Record)> sign = [](Record record) { return record; };
  Logger log;
};

}  // namespace hivekad::dht
