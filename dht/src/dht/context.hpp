#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <utility>

#include <hivekad/back_off.hpp>
#include <hivekad/metrics.hpp>
#include <hivekad/store.hpp>

#include "dht/config.hpp"
#include "dht/environment.hpp"
#include "dht/schedule.hpp"

namespace hivekad::dht {

/// The state that all parts of one DHT share.
struct Context {
  Context(Config settings, Environment& world, Store& records)
      : config(std::move(settings)),
        environment(world),
        store(records),
        self{records.node_id(), config.peer_id},
        schedule(world),
        random(config.random_seed),
        boot(random() | 1),
        holds_records(!config.client_only) {}

  Sender sender() const {
    return {holds_records ? std::optional(self.id) : std::nullopt, boot, kRevision, phase};
  }
  bool takes_records() const { return holds_records && phase != Phase::leaving; }

  Duration jittered(Duration duration) { return hivekad::jittered(duration, random()); }
  Duration back_off(unsigned failures, Duration first, Duration longest) {
    return hivekad::back_off(failures, first, longest, random());
  }

  Id random_id() {
    Id id;
    std::ranges::generate(id.octets, [&] { return static_cast<std::uint8_t>(random()); });
    return id;
  }

  /// `kind` is the index in Request::Body.
  RequestMetrics& metrics_of(std::size_t kind) {
    return kind == 0 ? metrics.ping : kind == 1 ? metrics.find : metrics.put;
  }

  const Config config;
  Environment& environment;
  /// Records are read and written through LocalStore.
  Store& store;
  const Contact self;
  Schedule schedule;
  std::mt19937_64 random;
  const std::uint64_t boot;
  bool holds_records;
  Phase phase = Phase::filled;
  Metrics metrics;
};

}  // namespace hivekad::dht
