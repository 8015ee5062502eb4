#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "dht/search/overwrite.hpp"
#include "dht/search/query.hpp"

namespace hivekad::dht {

using LeaseId = std::uint64_t;

/// Renews records by rewriting them with later expirations, and removes each when its lease ends.
class Leases {
 public:
  using Handler = std::function<void(const WriteOutcome&)>;

  struct Terms {
    /// Unsigned. Its expiration is not used.
    Record record;
    Duration ttl{};
    /// Gives the expiration of a record that is written now.
    std::function<UnixTime()> next_expiration;
    /// Hears of every write, the first included, and with `cancelled` of the lease's end.
    Handler on_outcome;
    /// Leaves the record to lapse at the end.
    bool lingers = false;
  };

  explicit Leases(Queries& queries) : queries_(queries), context_(queries.context) {}

  Leases(const Leases&) = delete;
  Leases& operator=(const Leases&) = delete;
  /// Calls the handlers of close() that are still waiting.
  ~Leases();

  /// Names a lease before it is made, since its first write may end before keep() returns.
  LeaseId next_id() { return ++last_id_; }

  /// Makes the first write at once, with that deadline. If that fails, the lease ends. Otherwise it
  /// takes the place of an older lease on the same slot.
  void keep(LeaseId id, Terms&& terms, Duration timeout, const std::stop_token& stop = {});

  /// Writes another value now, which the renewals go on with if that succeeds.
  void update(LeaseId id, std::string value, Duration timeout, Handler done,
              const std::stop_token& stop = {});

  /// Ends the lease, and removes its record unless another has replaced it.
  void close(LeaseId id, std::function<void()> done);

  /// Closes all, also those whose removal has just been cancelled.
  void close_all(std::function<void()> done);

  /// For a write or a removal of the user's own, which a renewal must not undo. Renewals of these
  /// slots wait until the handler that this returns is called. Each lease then goes on with the
  /// value that was stored, or ends if its record was removed. An empty slot is all of the key.
  using Slot = std::pair<Id, std::optional<std::string>>;
  WriteHandler follow(const std::vector<Slot>& slots, WriteHandler done);
  bool empty() const { return leases_.empty(); }

 private:
  struct Lease {
    Lease(Terms agreed, Schedule& schedule) : terms(std::move(agreed)), next_write(schedule) {}

    Terms terms;
    std::string slot;
    /// The latest that holders may have.
    std::optional<Record> written;
    bool is_established = false;
    unsigned writes_under_way = 0;
    bool is_closed = false;
    bool is_being_removed = false;
    std::vector<std::function<void()>> close_waiters;
    Alarm next_write;
  };

  Lease* find(LeaseId id);
  std::vector<LeaseId> leases_in(const Slot& slot) const;
  void renew(LeaseId id, Duration timeout, const std::stop_token& stop = {});
  void write(LeaseId id, Record record, const StorePlan& plan, Duration timeout, Handler done);
  /// Takes note of a write to the lease's slot that has ended, and decides what comes next.
  void on_written(LeaseId id, const WriteOutcome& outcome, Instant began);
  void remove(LeaseId id);
  void end(LeaseId id);

  Queries& queries_;
  Context& context_;
  std::map<LeaseId, Lease> leases_;
  /// By key, and then by slot.
  std::set<std::tuple<Id, std::string, LeaseId>> index_;
  std::function<void()> on_all_closed_;
  LeaseId last_id_ = 0;
};

}  // namespace hivekad::dht
