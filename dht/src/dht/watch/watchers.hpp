#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include "dht/context.hpp"

namespace hivekad::dht {

/// The holder's side of watches: it keeps each key's subscriptions, and notifies them of changes.
class Watchers {
 public:
  /// As Environment::push.
  using Push = std::function<bool(const PeerId&, const Notification&)>;

  Watchers(Context& context, Push push)
      : context_(context), push_(std::move(push)), sweep_(context.schedule) {}

  /// Begins, renews or ends a subscription. Returns whether the peer can count on notifications.
  bool subscribe(const PeerId& peer, const Id& key, const Subscription& subscription);

  void on_put(std::span<const Record> records, std::span<const Receipt> receipts);

  std::size_t size() const { return size_; }

 private:
  struct Terms {
    std::size_t min_subkeys = 0;
    Instant until;
  };
  using Subscriptions = std::map<std::pair<PeerId, WatchId>, Terms>;

  struct Watched {
    Subscriptions following;
    /// The subscriptions with a threshold, which get only one notification.
    Subscriptions waiting;
    /// At most the lowest threshold, and at least the number of subkeys, so that the key is read
    /// only when somebody may be due.
    std::size_t threshold = SIZE_MAX;
    std::size_t subkeys = SIZE_MAX;
  };

  bool has_room(const PeerId& peer) const;
  void pass_on(Watched& watched, Notification notification);
  void release_if_due(const Id& key, Watched& watched);
  Subscriptions::iterator remove(Subscriptions& from, Subscriptions::iterator subscription);
  void forget_if_unwatched(const Id& key);
  void sweep();

  Context& context_;
  Push push_;
  std::unordered_map<Id, Watched> keys_;
  std::unordered_map<PeerId, std::size_t> shares_;
  std::size_t size_ = 0;
  Alarm sweep_;
};

}  // namespace hivekad::dht
