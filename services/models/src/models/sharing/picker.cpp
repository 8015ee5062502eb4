#include "models/sharing/picker.hpp"

namespace hivekad::models {
namespace {

/// Bounds the work of one pick, for a fetcher that is far behind.
constexpr std::size_t kMaxCompared = 1024;

}  // namespace

Picker::Picker(const Bits& missing, std::uint64_t random)
    : missing_(missing),
      unasked_(missing),
      sharers_(missing.size()),
      origin_(random % (missing.size() + 1)) {}

ChunkNumber Picker::rarest(const Bits& candidates, int fewest_possible) const {
  const ChunkNumber first = next_round(candidates, origin_);
  ChunkNumber best = first;
  ChunkNumber next = first;
  for (std::size_t i = 0; i < kMaxCompared && sharers_[best] > fewest_possible; ++i) {
    next = next_round(candidates, next);
    if (next == first) break;
    if (sharers_[next] < sharers_[best]) best = next;
  }
  return best;
}

std::optional<ChunkNumber> Picker::overdue(const Bits& offered, Instant late) const {
  std::optional<ChunkNumber> oldest;
  for (const auto& [chunk, debt] : owed_) {
    if (debt.last_asked >= late || !offered.test(chunk)) continue;
    late = debt.last_asked;
    oldest = chunk;
  }
  return oldest;
}

void Picker::on_asked(ChunkNumber chunk, Instant now) {
  unasked_.reset(chunk);
  Debt& debt = owed_[chunk];
  debt.last_asked = now;
  ++debt.holders;
}

void Picker::on_lost(ChunkNumber chunk) {
  const auto debt = owed_.find(chunk);
  if (debt == owed_.end() || --debt->second.holders > 0) return;
  owed_.erase(debt);
  unasked_.set(chunk);
}

bool Picker::on_checked(ChunkNumber chunk) {
  owed_.erase(chunk);
  return missing_.test_set(chunk, false);
}

}  // namespace hivekad::models
