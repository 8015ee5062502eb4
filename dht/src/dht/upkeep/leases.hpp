#pragma once

#include <functional>
#include <list>
#include <optional>

#include "dht/search/search.hpp"
#include "dht/search/write.hpp"

namespace hivekad::dht {

/// Writes records again and again, each time with a later expiration.
class Leases {
 public:
  struct Terms {
    Duration ttl{};
    /// The record as of now, to live for `ttl`. Nothing ends the lease.
    std::function<std::optional<Record>()> renew;
    /// Hears of every write, the first included.
    std::function<void(WriteOutcome)> on_outcome;
  };

  explicit Leases(Searches& searches) : searches_(searches) {}

  /// Makes the first write at once, with that deadline.
  void keep(Terms terms, Duration timeout);
  void stop() { is_stopped_ = true; }

 private:
  struct Lease {
    Lease(Terms agreed, Schedule& schedule) : terms(std::move(agreed)), next_write(schedule) {}

    Terms terms;
    Alarm next_write;
  };

  void renew(std::list<Lease>::iterator lease, Duration timeout);

  Searches& searches_;
  std::list<Lease> leases_;
  bool is_stopped_ = false;
};

}  // namespace hivekad::dht
