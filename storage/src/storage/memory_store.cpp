#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include <hivekad/storage.hpp>

#include "core/memory_limit.hpp"
#include "storage/rows.hpp"

namespace hivekad {
namespace {

/// A row's key after its first bytes as a number, which settles most comparisons without a visit to
/// the key's own memory.
template <class Text>
struct Headed {
  explicit Headed(Text key) : text(std::move(key)) {
    for (std::size_t i = 0; i < sizeof head; ++i) {
      head = head << 8 | (i < text.size() ? static_cast<std::uint8_t>(text[i]) : 0U);
    }
  }

  template <class Other>
  bool operator<(const Headed<Other>& other) const {
    return head != other.head ? head < other.head : text < other.text;
  }

  std::uint64_t head = 0;
  Text text;
};

/// Nothing here can fail, so changes need no batch.
class MemoryRows final : public storage::Rows {
 public:
  std::optional<std::string_view> get(std::string_view key) override {
    const auto row = rows_.find(Headed(key));
    if (row == rows_.end()) return std::nullopt;
    return row->second;
  }

  void scan(std::string_view from, std::string_view to, const Visitor& visit) override {
    for (auto row = rows_.lower_bound(Headed(from)); row != rows_.end(); ++row) {
      if (row->first.text >= to || !visit(row->first.text, row->second)) return;
    }
  }

  void set(std::string key, std::string value) override {
    // Assigning could keep a large buffer for a small value.
    rows_[Headed(std::move(key))].swap(value);
  }

  void erase(std::string_view key) override {
    if (const auto row = rows_.find(Headed(key)); row != rows_.end()) rows_.erase(row);
  }

 private:
  std::map<Headed<std::string>, std::string, std::less<>> rows_;
};

}  // namespace

std::unique_ptr<Store> open_memory_store(const StoreOptions& options) {
  StoreOptions settled = options;
  if (!settled.max_bytes) {
    // The rest is for the program, for buffers, and for what the allocator wastes.
    settled.max_bytes = std::min(StoreOptions::kDefaultMemoryBytes, memory_limit() / 4);
  }
  return storage::make_store(std::make_unique<MemoryRows>(), Id::random(), settled);
}

}  // namespace hivekad
