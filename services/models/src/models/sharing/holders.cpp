#include "models/sharing/holders.hpp"

#include <algorithm>
#include <random>
#include <tuple>

#include <hivekad/back_off.hpp>

namespace hivekad::models {
namespace {

using namespace std::chrono_literals;

/// A fetcher needs only a sample of a crowd. Offers have as many places again.
constexpr std::size_t kMaxEntries = 128;
constexpr Duration kFirstRetry = 1s;
constexpr Duration kLongestRetry = 32s;

}  // namespace

void Holders::learn(const Contact& contact, bool has_offer) {
  if (!entries_.contains(contact.key()) && entries_.size() >= kMaxEntries * (has_offer ? 2 : 1)) {
    const auto failed = std::ranges::find_if(
        entries_, [](const auto& it) { return it.second.failures > 0 && !it.second.is_linked; });
    if (failed == entries_.end()) return;
    entries_.erase(failed);
  }
  Entry& entry = entries_[contact.key()];
  // Hearsay does not replace what the holder itself has offered.
  if (has_offer || !entry.has_offer) entry.contact = contact;
  entry.has_offer = entry.has_offer || has_offer;
}

const Holders::Entry* Holders::choose(Instant now, bool prefers_offers,
                                      std::uint64_t random) const {
  std::minstd_rand draw(random);
  const Entry* best = nullptr;
  std::tuple<bool, unsigned, std::uint64_t> best_rank;
  for (const auto& [key, entry] : entries_) {
    if (!is_ready(entry, now)) continue;
    const std::tuple rank(prefers_offers && !entry.has_offer, entry.failures, draw());
    if (best != nullptr && rank >= best_rank) continue;
    best = &entry;
    best_rank = rank;
  }
  return best;
}

const Holders::Entry* Holders::find(const Contact::Key& key, Instant now) const {
  const auto found = entries_.find(key);
  return found != entries_.end() && is_ready(found->second, now) ? &found->second : nullptr;
}

void Holders::on_failed(const Contact::Key& key, Instant now, std::uint64_t random) {
  on_released(key, now + back_off(++entries_.at(key).failures, kFirstRetry, kLongestRetry, random));
}

void Holders::on_released(const Contact::Key& key, Instant next_try) {
  Entry& entry = entries_.at(key);
  entry.is_linked = false;
  entry.next_try = next_try;
}

bool Holders::is_ready(const Entry& entry, Instant now) const {
  return !entry.is_linked && entry.next_try <= now && !liars_.contains(entry.contact.peer);
}

}  // namespace hivekad::models
