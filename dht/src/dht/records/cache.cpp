#include "dht/records/cache.hpp"

#include <utility>

#include "dht/messages.hpp"

namespace hivekad::dht {
namespace {

/// A cached key goes out in one page, so one that outgrows a batch starts afresh.
constexpr std::size_t kMaxKeyBytes = kBatchBytes;
constexpr std::size_t kBookkeepingBytes = 256;

}  // namespace

Verdict Cache::put(Record record) {
  const Id key = record.key;
  const std::size_t bytes = size_of(record) + kBookkeepingBytes;
  if (bytes > kMaxKeyBytes) return Verdict::over_limit;
  if (const auto held = slots_.find(key); held != slots_.end()) {
    if (held->second.entry.contains(record)) return Verdict::stored;
    if (held->second.bytes + bytes > kMaxKeyBytes) erase(key);
  }

  auto [place, is_new] = slots_.try_emplace(key);
  Slot& slot = place->second;
  if (!is_new) oldest_first_.erase(slot.age);
  slot.age = oldest_first_.insert(oldest_first_.end(), key);
  slot.bytes += bytes;
  bytes_ += bytes;
  const Verdict verdict = slot.entry.merge(std::move(record));
  while (bytes_ > kMaxBytes) erase(Id(oldest_first_.front()));
  return verdict;
}

const Entry* Cache::find(const Id& key, UnixTime now) {
  const auto held = slots_.find(key);
  if (held == slots_.end()) return nullptr;
  held->second.entry.drop_expired(now);
  if (!held->second.entry.empty()) return &held->second.entry;
  erase(key);
  return nullptr;
}

void Cache::erase(const Id& key) {
  const auto gone = slots_.extract(key);
  bytes_ -= gone.mapped().bytes;
  oldest_first_.erase(gone.mapped().age);
}

}  // namespace hivekad::dht
