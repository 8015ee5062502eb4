#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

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

/// A tree whose leaves are short sorted arrays. A tree with a node for each row would miss the
/// processor's cache at nearly every level. Nothing here can fail, so changes need no batch.
class MemoryRows final : public storage::Rows {
 public:
  MemoryRows() { leaves_[Headed(std::string())]; }

  std::optional<std::string_view> get(std::string_view key) override {
    const Place place = locate(key);
    if (!place.is_taken) return std::nullopt;
    return place.slot->row->value;
  }

  void scan(std::string_view from, std::string_view to, const Visitor& visit) override {
    for (auto [leaf, slot, is_taken] = locate(from);; slot = leaf->second.begin()) {
      for (; slot != leaf->second.end(); ++slot) {
        if (slot->row->key >= to || !visit(slot->row->key, slot->row->value)) return;
      }
      if (++leaf == leaves_.end()) return;
    }
  }

  void set(std::string key, std::string value) override {
    const auto [leaf, slot, is_taken] = locate(key);
    // Assigning could keep a large buffer for a small value.
    if (is_taken) return slot->row->value.swap(value);
    const std::uint64_t head = Headed(std::string_view(key)).head;
    leaf->second.insert(slot, {head, std::make_unique<Row>(Row{std::move(key), std::move(value)})});
    if (leaf->second.size() == kRowsInLeaf) split(leaf);
  }

  void erase(std::string_view key) override {
    const auto [leaf, slot, is_taken] = locate(key);
    if (!is_taken) return;
    leaf->second.erase(slot);
    if (leaf != leaves_.begin() && leaf->second.size() < kRowsInLeaf / 4) dissolve(leaf);
  }

 private:
  static constexpr std::size_t kRowsInLeaf = 64;

  struct Row {
    std::string key;
    std::string value;
  };
  struct Slot {
    /// As in Headed.
    std::uint64_t head;
    std::unique_ptr<Row> row;
  };
  using Leaf = std::vector<Slot>;
  /// By the least key that each may hold. That of the first is empty, and no other leaf is empty.
  using Leaves = std::map<Headed<std::string>, Leaf, std::less<>>;

  /// Where a key is, or would be inserted.
  struct Place {
    Leaves::iterator leaf;
    Leaf::iterator slot;
    bool is_taken;
  };

  Place locate(std::string_view key) {
    const Headed wanted(key);
    const auto leaf = std::prev(leaves_.upper_bound(wanted));
    const auto slot = std::ranges::partition_point(leaf->second, [&](const Slot& other) {
      return other.head != wanted.head ? other.head < wanted.head : other.row->key < key;
    });
    return {leaf, slot,
            slot != leaf->second.end() && slot->head == wanted.head && slot->row->key == key};
  }

  static void move_rows(Leaf& from, std::size_t first, Leaf& to) {
    to.reserve(kRowsInLeaf);
    std::ranges::move(std::span(from).subspan(first), std::back_inserter(to));
    from.resize(first);
  }

  void split(Leaves::iterator leaf) {
    const std::size_t half = leaf->second.size() / 2;
    move_rows(leaf->second, half, leaves_[Headed(leaf->second[half].row->key)]);
  }

  void dissolve(Leaves::iterator leaf) {
    const auto before = std::prev(leaf);
    move_rows(leaf->second, 0, before->second);
    leaves_.erase(leaf);
    if (before->second.size() >= kRowsInLeaf) split(before);
  }

  Leaves leaves_;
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
