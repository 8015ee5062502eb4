#include <algorithm>
#include <atomic>
#include <cmath>
#include <type_traits>
#include <utility>

#include "dht/records/merge.hpp"
#include "storage/pages.hpp"
#include "storage/rows.hpp"
#include "storage/table.hpp"

namespace hivekad::storage {
namespace {

/// A put that meets a bound reclaims expired records in steps of this many. Past the most for one
/// call it refuses, and the next call goes on, so that no batch grows without end. That most makes
/// room for 16 MiB among the smallest records; with fewer, a store with room would refuse a value.
constexpr std::size_t kReclaimStep = 64;
constexpr std::size_t kMaxReclaimedByPut = 65'536;

constexpr std::size_t kRowsInRebuildStep = 16'384;

/// The rows that are derived from the record rows, as ranges.
constexpr std::pair<std::string_view, std::string_view> kDerivedRows[] = {
    {"b", "e"}, {"u", "v"}, {"w", "y"}};

void erase_derived_rows(Rows& rows) {
  for (const auto& [first, end] : kDerivedRows) {
    for (std::vector<std::string> keys{std::string(first)}; !keys.empty();) {
      const std::string from = keys.back();
      keys.clear();
      rows.scan(from, end, [&](std::string_view key, std::string_view /*value*/) {
        keys.emplace_back(key);
        return keys.size() < kRowsInRebuildStep;
      });
      for (const std::string& key : keys) rows.erase(key);
      rows.commit(0);
    }
  }
}

/// Checks what comes in, makes each call one batch, and turns failures into results.
class RowStore final : public Store {
 public:
  RowStore(std::unique_ptr<Rows> rows, const Id& node_id, const StoreOptions& options)
      : rows_(std::move(rows)),
        table_(*rows_, options),
        node_id_(node_id),
        max_bytes_(*options.max_bytes) {
    publish_usage();
  }

  void index_all() {
    for (std::optional<std::string> from = record_row({}); from;) {
      from = in_batch([&] { return table_.index(*from, kRowsInRebuildStep); }).value();
    }
    rows_->on_rebuilt();
  }

  std::vector<Receipt> put_all(std::span<const PutBatch> batches, UnixTime now) override {
    std::size_t count = 0;
    for (const PutBatch& batch : batches) count += batch.records.size();
    auto receipts = in_batch([&] {
      std::vector<Receipt> merged;
      merged.reserve(count);
      std::size_t allowance = kMaxReclaimedByPut;
      for (const auto& [records, options] : batches) {
        table_.prepare_for(records);
        for (const Record& record : records)
          merged.push_back(put_one(record, now, options, allowance));
      }
      return merged;
    });
    if (receipts) return std::move(*receipts);
    return std::vector<Receipt>(count, {Verdict::failed, receipts.error().message});
  }

  bool is_quick(std::size_t bytes) const override { return rows_->is_quick(bytes); }

  Result<Page> read(const Id& key, UnixTime now, const ReadOptions& options) override {
    PageQuery query{key, now, {}, {}, {}, options.page_bytes, options.page_records};
    for (const auto& [field, slot] :
         {std::pair(options.after, &query.after_slot), std::pair(options.subkey, &query.only_slot),
          std::pair(options.start, &query.start_slot)}) {
      if (field.empty()) continue;
      auto name = dht::slot_of(field);
      if (!name) return Error{ErrorCode::invalid_argument, name.error().message};
      *slot = std::move(*name);
    }
    return attempt([&] {
      Page page;
      rows_->read_committed([&](RowReader& rows) {
        query.may_have_subkeys = table_.may_have_subkeys();
        page = read_page(rows, query);
      });
      return page;
    });
  }

  Result<std::vector<Id>> keys(const Id& from, std::size_t limit) override {
    return attempt([&] {
      std::vector<Id> keys;
      rows_->read_committed([&](RowReader& rows) { keys = list_keys(rows, from, limit); });
      return keys;
    });
  }

  Result<std::size_t> reclaim(UnixTime now, std::size_t limit) override {
    return in_batch([&] { return table_.reclaim(now, limit); });
  }

  Result<std::size_t> erase(std::span<const Id> keys, std::size_t limit) override {
    return in_batch([&] { return table_.erase(keys, limit); });
  }

  std::vector<Error> take_warnings() override { return rows_->take_warnings(); }
  StoreUsage usage() const override { return {records_, bytes_, max_bytes_}; }
  const Id& node_id() const override { return node_id_; }

  void bind_to(const PeerId& owner, bool is_new_identity) override {
    // A node has to start on a full disk too. It then does this again at its next start.
    static_cast<void>(in_batch([&] {
      const auto former = rows_->get(kOwnerRow);
      if (former == owner.bytes()) return false;
      if (former || (is_new_identity && records_ > 0)) node_id_ = Id::random();
      rows_->set(std::string(kNodeIdRow), std::string(node_id_.bytes()));
      rows_->set(std::string(kOwnerRow), std::string(owner.bytes()));
      return true;
    }));
  }

 private:
  Receipt put_one(const Record& record, UnixTime now, const PutOptions& options,
                  std::size_t& allowance) {
    if (!std::isfinite(record.expiration)) {
      return {Verdict::invalid, "the expiration is not a finite number"};
    }
    const auto slot = dht::slot_of(record.subkey);
    if (!slot) return {Verdict::invalid, slot.error().message};
    if (const auto sound = dht::check_cutoff(record); !sound) {
      return {Verdict::invalid, sound.error().message};
    }
    if (record.expiration <= now) return {Verdict::expired};
    while (true) {
      Receipt receipt = table_.merge(record, *slot, options);
      if (receipt.verdict != Verdict::over_limit) return receipt;
      const std::size_t count = table_.reclaim(now, std::min(kReclaimStep, allowance));
      if (count == 0) return receipt;
      allowance -= count;
    }
  }

  template <class Work>
  Result<std::invoke_result_t<Work>> attempt(const Work& work) const {
    try {
      return work();
    } catch (const Exception& failure) {
      return rows_->explain({failure.code(), failure.what()});
    }
  }

  template <class Work>
  Result<std::invoke_result_t<Work>> in_batch(const Work& work) {
    auto outcome = attempt([&] {
      rows_->begin();
      if (last_batch_failed_) table_.reload();
      auto result = work();
      table_.save();
      rows_->commit(table_.usage().records);
      return result;
    });
    last_batch_failed_ = !outcome;
    if (last_batch_failed_) {
      rows_->rollback(outcome.error());
      return outcome;
    }
    publish_usage();
    garbage_ += table_.take_garbage();
    if (rows_->compact_if_due(garbage_, bytes_)) garbage_ = 0;
    return outcome;
  }

  void publish_usage() {
    records_.store(table_.usage().records, std::memory_order_relaxed);
    bytes_.store(table_.usage().bytes, std::memory_order_relaxed);
  }

  std::unique_ptr<Rows> rows_;
  Table table_;
  Id node_id_;
  const std::uint64_t max_bytes_;
  /// As of the last batch that was written.
  std::atomic<std::uint64_t> records_ = 0;
  std::atomic<std::uint64_t> bytes_ = 0;
  /// Since the last compaction.
  std::uint64_t garbage_ = 0;
  bool last_batch_failed_ = false;
};

}  // namespace

std::unique_ptr<Store> make_store(std::unique_ptr<Rows> rows, const Id& node_id,
                                  const StoreOptions& options) {
  const bool rebuilds = rows->needs_rebuild();
  if (rebuilds) erase_derived_rows(*rows);
  auto store = std::make_unique<RowStore>(std::move(rows), node_id, options);
  if (rebuilds) store->index_all();
  return store;
}

}  // namespace hivekad::storage
