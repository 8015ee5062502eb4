#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "dht/search/query.hpp"
#include "dht/search/read.hpp"
#include "dht/upkeep/joiner.hpp"
#include "dht/watch/subscribe.hpp"
#include "dht/watch/view.hpp"

namespace hivekad::dht {

/// Watches one key. Notifications from holders bring changes at once. A periodic pass renews the
/// subscriptions at the key's current holders, and reads the key if a holder's digest differs from
/// ours. Passes make up for lost notifications, and are the only source of changes when no holder
/// can push.
class Watch : public std::enable_shared_from_this<Watch> {
 public:
  struct Terms {
    Id key;
    /// Nothing is told until the key has that many.
    std::size_t min_subkeys = 0;
    /// There is something to take(). It may call that, and nothing else of the DHT.
    std::function<void()> on_change;
  };

  /// `count_watches` says how many the node has, which share its time for checks.
  Watch(Queries& queries, const Joiner& joiner, std::function<std::size_t()> count_watches,
        WatchId id, Terms terms);

  void start() { pass(); }
  /// Tells the holders.
  void stop();

  /// Like View::take, but empty if nothing has changed.
  std::optional<std::vector<Change>> take();
  /// Why the latest pass learnt nothing, if so.
  const std::optional<Error>& last_error() const { return last_error_; }

  void on_notification(const PeerId& from, Notification notification);
  void on_link_lost(const PeerId& peer);

 private:
  void dismiss(const PeerId& pusher);
  void pass();
  void subscribe();
  void on_subscribed(const Subscribed& outcome);
  void on_read(ReadOutcome outcome);
  void end_pass(bool has_state);
  Duration wait_for_next_pass() const;
  void pass_soon();
  bool can_trust_ourselves() const;
  void check_slice();
  void absorb(std::vector<Record> records);
  void plan_expiry();
  void report();

  Queries& queries_;
  Context& context_;
  const Joiner& joiner_;
  const std::function<std::size_t()> count_watches_;
  const WatchId id_;
  const Terms terms_;
  View view_;
  /// Whether the view has had all of the key, and whether it has also had enough subkeys.
  bool is_whole_ = false;
  bool is_open_ = false;
  /// What holders are asked to wait for.
  std::size_t threshold_;
  std::optional<Error> last_error_;

  std::vector<PeerId> pushers_;
  FanOut fan_out_;
  bool is_passing_ = false;
  bool is_next_pass_urgent_ = false;
  unsigned quiet_passes_ = 0;
  Instant last_pass_;
  Alarm next_pass_;
  /// What `expiry_` is set for.
  UnixTime next_end_ = -kNever;
  Alarm expiry_;
  /// Records from notifications that RecordFilter has yet to check.
  std::deque<Record> unchecked_;
  Alarm next_slice_;
};

}  // namespace hivekad::dht
