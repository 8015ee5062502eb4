#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "dht/search/query.hpp"
#include "dht/value_fetcher.hpp"

namespace hivekad::dht {

/// Asks our neighbours for the records that we should hold, and makes this node `filled` once they
/// say that they have sent them all. It starts again after our store has had to refuse some.
class Filler {
 public:
  Filler(Queries& queries, const ValueFetcher& value_fetcher)
      : queries_(queries),
        value_fetcher_(value_fetcher),
        context_(queries.context),
        next_step_(context_.schedule),
        next_round_(context_.schedule) {}

  /// We may lack records, as after a start or after a time without peers.
  void start_over();
  /// We have looked up our own id, and so know our neighbours.
  void on_explored();
  /// Somebody has compared digests with us, or has sent us records as a repair.
  void on_repair();
  void on_put(std::span<const Receipt> receipts);
  void stop();

 private:
  struct Source {
    FillTicket ticket = 0;
    bool is_asked = false;
    bool is_done = false;
  };

  void begin_round();
  void find_sources();
  void add_sources(const std::vector<Contact>& contacts);
  void poll();
  void on_pong(const PeerId& peer, const Result<Reply>& reply);
  void conclude();
  void end_round();
  void plan_refill();

  Queries& queries_;
  const ValueFetcher& value_fetcher_;
  Context& context_;
  std::map<PeerId, Source> sources_;
  /// Counts the rounds, so that an answer to an earlier one can be told.
  std::uint64_t round_ = 0;
  bool is_under_way_ = false;
  bool is_exploring_ = false;
  unsigned polls_ = 0;
  bool has_legacy_source_ = false;
  Instant round_began_;
  Instant last_repair_;
  bool has_refused_ = false;
  unsigned rounds_with_refusals_ = 0;
  Alarm next_step_;
  Alarm next_round_;
};

}  // namespace hivekad::dht
