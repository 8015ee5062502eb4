#include <map>
#include <utility>

#include <hivekad/storage.hpp>

#include "storage/rows.hpp"

namespace hivekad {
namespace {

/// Nothing here can fail, so changes need no batch.
class MemoryRows final : public storage::Rows {
 public:
  std::optional<std::string_view> get(std::string_view key) override {
    const auto row = rows_.find(key);
    if (row == rows_.end()) return std::nullopt;
    return row->second;
  }

  void scan(std::string_view from, std::string_view to, const Visitor& visit) override {
    for (auto row = rows_.lower_bound(from); row != rows_.end() && row->first < to; ++row) {
      if (!visit(row->first, row->second)) return;
    }
  }

  void set(std::string key, std::string value) override {
    // Assigning could keep a large buffer for a small value.
    rows_[std::move(key)].swap(value);
  }

  void erase(std::string_view key) override {
    if (const auto row = rows_.find(key); row != rows_.end()) rows_.erase(row);
  }

 private:
  std::map<std::string, std::string, std::less<>> rows_;
};

}  // namespace

std::unique_ptr<Store> open_memory_store(const StoreOptions& options) {
  StoreOptions settled = options;
  settled.max_bytes = options.max_bytes.value_or(StoreOptions::kDefaultMemoryBytes);
  return storage::make_store(std::make_unique<MemoryRows>(), Id::random(), settled);
}

}  // namespace hivekad
