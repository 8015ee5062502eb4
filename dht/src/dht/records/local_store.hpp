#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "dht/records/store_health.hpp"

namespace hivekad::dht {

/// This node's Store, as the DHT uses it. Reads are answered at once. Writes are done in order, and
/// off the loop if they might wait for a disk. Puts that queue up meanwhile share the next write,
/// and so one flush. A handler may run before its call returns.
class LocalStore {
 public:
  using PutHandler = std::function<void(std::vector<Record>, std::vector<Receipt>)>;
  /// Hears of every put, before its own handler does.
  using Observer = std::function<void(std::span<const Record>, std::span<const Receipt>)>;

  LocalStore(Context& context, Observer observer);

  Result<Page> read(const Id& key, const ReadOptions& options);
  Result<std::vector<Id>> keys(const Id& from, std::size_t limit);

  /// The records must have passed the record filter. The handler gets them back.
  void put(std::vector<Record> records, const PutOptions& options, PutHandler done);

  /// Any other write. `work` may run on another thread, and so must touch nothing but the store.
  void change(std::function<Result<std::size_t>(Store&)> work,
              std::function<void(Result<std::size_t>)> done);

  /// Calls `done` once all that is queued now has been written.
  void when_written(std::function<void()> done);

  /// Whether it has any, or is about to.
  bool has_records() const { return unwritten_bytes_ > 0 || context_.store.usage().records > 0; }

  /// Of the puts that are still to be written.
  std::vector<Id> unwritten_keys() const;
  std::size_t unwritten_bytes() const { return unwritten_bytes_; }

  /// Passes the store's warnings on to the log and the status.
  void check_health();
  const StoreHealth& health() const { return health_; }

 private:
  /// A put, or else `work` and `on_done`.
  struct Job {
    std::vector<Record> records;
    PutOptions options;
    std::size_t bytes = 0;
    PutHandler on_put;
    std::function<void(Store&)> work;
    std::function<void()> on_done;
  };

  /// The jobs of one write.
  struct Group {
    std::vector<Job> jobs;
    std::size_t bytes = 0;
    std::vector<Receipt> receipts;

    void write(Store& store, UnixTime now);
  };

  void advance();
  Group next_group();
  void finish(Group group);

  Context& context_;
  Observer observer_;
  StoreHealth health_;
  std::deque<Job> queue_;
  /// Shared with the thread that writes it, which may outlast this object.
  std::shared_ptr<Group> under_way_;
  std::size_t unwritten_bytes_ = 0;
  bool is_advancing_ = false;
};

}  // namespace hivekad::dht
