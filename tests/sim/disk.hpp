#pragma once

#include <memory>
#include <random>

#include <hivekad/storage.hpp>

namespace hivekad::sim {

struct DiskFaults {
  /// Of each write, which then leaves the loop as it does for RocksDB.
  Duration delay{};
  /// Refuses every record, and can still erase.
  bool is_full = false;
  /// The shares of calls that fail.
  double read_failures = 0;
  double write_failures = 0;
};

/// A real memory store behind a disk that can go wrong. Its id and its faults follow from the seed.
class Disk : public Store {
 public:
  Disk(const Id& id, const StoreOptions& options, const DiskFaults& faults)
      : id_(id),
        store_(open_memory_store(options)),
        faults_(faults),
        random_(std::hash<Id>()(id)) {}

  /// The records, with no faults in the way.
  Store& inner() { return *store_; }

  std::vector<Receipt> put_all(std::span<const PutBatch> batches, UnixTime now) override {
    std::size_t count = 0;
    for (const PutBatch& batch : batches) count += batch.records.size();
    if (faults_.is_full)
      return std::vector(count, Receipt{Verdict::over_limit, "the disk is full"});
    if (!fails(faults_.write_failures)) return store_->put_all(batches, now);
    return std::vector(count, Receipt{Verdict::failed, failure().message});
  }
  bool is_quick(std::size_t /*bytes*/) const override { return faults_.delay == Duration::zero(); }
  Result<Page> read(const Id& key, UnixTime now, const ReadOptions& options) override {
    return fails(faults_.read_failures) ? failure() : store_->read(key, now, options);
  }
  Result<std::vector<Id>> keys(const Id& from, std::size_t limit) override {
    return fails(faults_.read_failures) ? failure() : store_->keys(from, limit);
  }
  Result<std::size_t> reclaim(UnixTime now, std::size_t limit) override {
    return fails(faults_.write_failures) ? failure() : store_->reclaim(now, limit);
  }
  Result<std::size_t> erase(std::span<const Id> keys, std::size_t limit) override {
    return fails(faults_.write_failures) ? failure() : store_->erase(keys, limit);
  }
  std::vector<Error> take_warnings() override { return {}; }
  StoreUsage usage() const override { return store_->usage(); }
  const Id& node_id() const override { return id_; }
  void bind_to(const PeerId& /*owner*/, bool /*is_new_identity*/) override {}

 private:
  bool fails(double share) {
    return share > 0 && static_cast<double>(random_() % 1000) < 1000 * share;
  }
  static Error failure() { return {ErrorCode::local_failure, "an input/output error"}; }

  Id id_;
  std::unique_ptr<Store> store_;
  const DiskFaults& faults_;
  std::mt19937_64 random_;
};

}  // namespace hivekad::sim
