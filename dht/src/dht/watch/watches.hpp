#pragma once

#include <map>
#include <memory>
#include <utility>

#include "dht/watch/watch.hpp"

namespace hivekad::dht {

/// The watches of this node's own user.
class Watches {
 public:
  Watches(Queries& queries, const Joiner& joiner) : queries_(queries), joiner_(joiner) {}

  /// `on_change` may be called before this returns.
  WatchId open(Watch::Terms terms) {
    // Random, since holders may still have the subscriptions of this node's last run.
    const WatchId id = queries_.context.random();
    const auto watch = std::make_shared<Watch>(
        queries_, joiner_, [this] { return watches_.size(); }, id, std::move(terms));
    watches_[id] = watch;
    watch->start();
    return id;
  }

  /// Null once it is closed.
  Watch* find(WatchId id) const {
    const auto found = watches_.find(id);
    return found == watches_.end() ? nullptr : found->second.get();
  }

  void close(WatchId id) {
    if (const auto closed = watches_.extract(id)) closed.mapped()->stop();
  }

  /// Without a word to the holders, who are about to see the node go.
  void drop_all() { watches_.clear(); }

  void on_notification(const PeerId& from, Notification notification) const {
    if (Watch* watch = find(notification.watch))
      watch->on_notification(from, std::move(notification));
  }

  void on_link_lost(const PeerId& peer) const {
    for (const auto& [id, watch] : watches_) watch->on_link_lost(peer);
  }

 private:
  Queries& queries_;
  const Joiner& joiner_;
  std::map<WatchId, std::shared_ptr<Watch>> watches_;
};

}  // namespace hivekad::dht
