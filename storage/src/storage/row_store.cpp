#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "dht/records/merge.hpp"
#include "storage/rows.hpp"
#include "storage/table.hpp"

namespace hivekad::storage {
namespace {

/// A put that meets a bound reclaims expired records in steps of this many. Past the most for one
/// call it refuses, and the next call goes on, so that no batch grows without end. That most makes
/// room for 16 MiB among the smallest records; with fewer, a store with room would refuse a value.
constexpr std::size_t kReclaimStep = 64;
constexpr std::size_t kMaxReclaimedByPut = 65'536;

/// Fewer reclaimed bytes than this are not worth a compaction.
constexpr std::uint64_t kMinCompactionBytes = 1 << 20;

template <class Work>
Result<std::invoke_result_t<Work>> attempt(const Work& work) {
  try {
    return work();
  } catch (const Exception& failure) {
    return Error{failure.code(), failure.what()};
  }
}

/// Checks what comes in, makes each call one batch, and turns failures into results.
class RowStore final : public Store {
 public:
  RowStore(std::unique_ptr<Rows> rows, const Id& node_id, const StoreOptions& options)
      : rows_(std::move(rows)), table_(*rows_, options), node_id_(node_id) {}

  std::vector<Receipt> put(std::span<const Record> records, UnixTime now,
                           const PutOptions& options) override {
    auto receipts = in_batch([&] {
      std::vector<Receipt> merged;
      merged.reserve(records.size());
      std::size_t allowance = kMaxReclaimedByPut;
      for (const Record& record : records) {
        merged.push_back(put_one(record, now, options, allowance));
      }
      return merged;
    });
    if (receipts) return std::move(*receipts);
    return std::vector<Receipt>(records.size(), {Verdict::failed, receipts.error().message});
  }

  Result<Page> read(const Id& key, UnixTime now, const ReadOptions& options) override {
    return attempt([&] {
      std::optional<std::string> after;
      if (!options.after.empty()) after = dht::slot_of(options.after).value();
      return table_.read(key, now, after, options);
    });
  }

  Result<std::vector<Id>> keys(const Id& from, std::size_t limit) override {
    return attempt([&] { return table_.keys(from, limit); });
  }

  Result<std::size_t> reclaim(UnixTime now, std::size_t limit) override {
    return in_batch([&] { return reclaim_some(now, limit); });
  }

  StoreUsage usage() const override { return usage_; }
  const Id& node_id() const override { return node_id_; }

 private:
  Receipt put_one(const Record& record, UnixTime now, const PutOptions& options,
                  std::size_t& allowance) {
    if (!std::isfinite(record.expiration)) {
      return {Verdict::invalid, "the expiration is not a finite number"};
    }
    const auto slot = dht::slot_of(record.subkey);
    if (!slot) return {Verdict::invalid, slot.error().message};
    if (record.expiration <= now) return {Verdict::expired};
    while (true) {
      Receipt receipt = table_.merge(record, *slot, options);
      if (receipt.verdict != Verdict::over_limit) return receipt;
      const std::size_t count = reclaim_some(now, std::min(kReclaimStep, allowance));
      if (count == 0) return receipt;
      allowance -= count;
    }
  }

  std::size_t reclaim_some(UnixTime now, std::size_t limit) {
    const std::uint64_t before = table_.usage().bytes;
    const std::size_t count = table_.reclaim(now, limit);
    reclaimed_bytes_ += before - table_.usage().bytes;
    return count;
  }

  template <class Work>
  Result<std::invoke_result_t<Work>> in_batch(const Work& work) {
    auto outcome = attempt([&] {
      rows_->begin();
      if (last_batch_failed_) table_.reload();
      auto result = work();
      table_.save();
      rows_->commit();
      return result;
    });
    last_batch_failed_ = !outcome;
    if (last_batch_failed_) {
      rows_->rollback();
      return outcome;
    }
    usage_ = table_.usage();
    // Rewriting what is left costs no more than writing what went did.
    if (reclaimed_bytes_ >= std::max(kMinCompactionBytes, usage_.bytes) && rows_->compact()) {
      reclaimed_bytes_ = 0;
    }
    return outcome;
  }

  std::unique_ptr<Rows> rows_;
  Table table_;
  Id node_id_;
  /// As of the last batch that was written.
  StoreUsage usage_ = table_.usage();
  /// Since the last compaction.
  std::uint64_t reclaimed_bytes_ = 0;
  bool last_batch_failed_ = false;
};

}  // namespace

std::unique_ptr<Store> make_store(std::unique_ptr<Rows> rows, const Id& node_id,
                                  const StoreOptions& options) {
  return std::make_unique<RowStore>(std::move(rows), node_id, options);
}

}  // namespace hivekad::storage
