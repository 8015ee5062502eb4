#include "dht/watch/watchers.hpp"

#include <algorithm>

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// A watcher that dies silently costs a place for this long at most.
constexpr Duration kLongestLease = 2min;
constexpr Duration kBetweenSweeps = 15s;
/// One peer cannot take all the places.
constexpr std::size_t kSharesOfPlaces = 4;

}  // namespace

bool Watchers::subscribe(const PeerId& peer, const Id& key, const Subscription& subscription) {
  Watched& watched = keys_[key];
  const std::pair name(peer, subscription.watch);
  for (Subscriptions* kind : {&watched.following, &watched.waiting}) {
    if (const auto old = kind->find(name); old != kind->end()) remove(*kind, old);
  }
  const bool is_taken = subscription.lease > Duration::zero() && has_room(peer);
  if (is_taken) {
    const Instant until = context_.environment.now() + std::min(subscription.lease, kLongestLease);
    (subscription.min_subkeys == 0 ? watched.following : watched.waiting)
        .emplace(name, Terms{subscription.min_subkeys, until});
    ++shares_[peer];
    ++size_;
    if (!sweep_.is_set()) sweep_.set(kBetweenSweeps, [this] { sweep(); });
    if (subscription.min_subkeys != 0) {
      watched.threshold = std::min(watched.threshold, subscription.min_subkeys);
      release_if_due(key, watched);
    }
  }
  forget_if_unwatched(key);
  return is_taken;
}

bool Watchers::has_room(const PeerId& peer) const {
  const std::size_t places = context_.config.limits.max_watches;
  const auto share = shares_.find(peer);
  return context_.holds_records && size_ < places &&
         (share == shares_.end() || share->second < places / kSharesOfPlaces);
}

void Watchers::on_put(std::span<const Record> records, std::span<const Receipt> receipts) {
  if (keys_.empty()) return;
  std::map<Id, Notification> notifications;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (receipts[i].verdict != Verdict::stored || !keys_.contains(records[i].key)) continue;
    notifications[records[i].key].records.push_back(records[i]);
  }
  for (auto& [key, notification] : notifications) {
    Watched& watched = keys_.at(key);
    if (watched.subkeys != SIZE_MAX) watched.subkeys += notification.records.size();
    pass_on(watched, std::move(notification));
    release_if_due(key, watched);
    forget_if_unwatched(key);
  }
}

void Watchers::pass_on(Watched& watched, Notification notification) {
  std::size_t bytes = 0;
  for (const Record& record : notification.records) bytes += size_of(record);
  // Else one large value would be queued once for every watcher. They fetch it at their own pace.
  if (bytes > kBatchBytes) notification = {.is_overflow = true};
  for (auto next = watched.following.begin(); next != watched.following.end();) {
    notification.watch = next->first.second;
    const bool goes_on = push_(next->first.first, notification) && !notification.is_overflow;
    next = goes_on ? std::next(next) : remove(watched.following, next);
  }
}

void Watchers::release_if_due(const Id& key, Watched& watched) {
  if (watched.waiting.empty() || watched.subkeys < watched.threshold) return;
  const UnixTime now = context_.environment.unix_now();
  auto page = context_.store.read(key, now, {{}, kBatchBytes, kBatchBytes / kRecordFramingBytes});
  Notification notification{.is_overflow = !page || page->more};
  if (!notification.is_overflow) notification.records = std::move(page->records);
  const auto is_live_subkey = [&](const Record& record) {
    return !record.is_plain() && record.ends() > now;
  };
  watched.subkeys = notification.is_overflow
                        ? SIZE_MAX
                        : std::ranges::count_if(notification.records, is_live_subkey);
  watched.threshold = SIZE_MAX;
  for (auto next = watched.waiting.begin(); next != watched.waiting.end();) {
    if (watched.subkeys < next->second.min_subkeys) {
      watched.threshold = std::min(watched.threshold, next++->second.min_subkeys);
      continue;
    }
    notification.watch = next->first.second;
    push_(next->first.first, notification);
    next = remove(watched.waiting, next);
  }
}

Watchers::Subscriptions::iterator Watchers::remove(Subscriptions& from,
                                                   Subscriptions::iterator subscription) {
  const auto share = shares_.find(subscription->first.first);
  if (--share->second == 0) shares_.erase(share);
  --size_;
  return from.erase(subscription);
}

void Watchers::forget_if_unwatched(const Id& key) {
  const auto found = keys_.find(key);
  if (found->second.following.empty() && found->second.waiting.empty()) keys_.erase(found);
}

void Watchers::sweep() {
  const Instant now = context_.environment.now();
  for (auto& [key, watched] : keys_) {
    for (Subscriptions* kind : {&watched.following, &watched.waiting}) {
      for (auto next = kind->begin(); next != kind->end();) {
        next = next->second.until > now ? std::next(next) : remove(*kind, next);
      }
    }
  }
  std::erase_if(keys_, [](const auto& entry) {
    return entry.second.following.empty() && entry.second.waiting.empty();
  });
  if (size_ != 0) sweep_.set(kBetweenSweeps, [this] { sweep(); });
}

}  // namespace hivekad::dht
