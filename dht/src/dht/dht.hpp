#pragma once

#include <functional>
#include <span>
#include <vector>

#include "dht/rate_limited_log.hpp"
#include "dht/search/get.hpp"
#include "dht/search/overwrite.hpp"
#include "dht/search/query.hpp"
#include "dht/upkeep/filler.hpp"
#include "dht/upkeep/hand_over.hpp"
#include "dht/upkeep/joiner.hpp"
#include "dht/upkeep/leases.hpp"
#include "dht/upkeep/liveness_checker.hpp"
#include "dht/upkeep/reclaimer.hpp"
#include "dht/upkeep/refresher.hpp"
#include "dht/upkeep/releaser.hpp"
#include "dht/upkeep/replicator.hpp"
#include "dht/value_fetcher.hpp"
#include "dht/watch/watches.hpp"

namespace hivekad::dht {

/// One node's whole DHT, with no socket, disk, thread or clock of its own. This class only wires
/// the parts together. It is for one thread, and a handler may run before its call returns.
class Dht {
 public:
  using Observer = Contacts::Observer;

  /// The environment and the store must outlive it.
  Dht(Config config, Environment& environment, Store& store, Observer observer = {});

  /// Joins through the seeds and through peers from an earlier run, and starts the upkeep.
  void start(const std::vector<PeerId>& old_peers = {});

  /// Ends the calls that are pending as `cancelled`, removes the records of our leases, tells these
  /// peers that we are going, and hands our records over. The node serves reads meanwhile.
  void leave(std::vector<PeerId> peers_to_tell, std::function<void()> done);
  const HandOver& hand_over() const { return hand_over_; }

  /// Follows leave(), whether that is done or not, and takes us out of these peers' tables. After
  /// this, or at any time, the object may be destroyed.
  void say_goodbye(std::span<const PeerId> peers_to_tell);

  // The user's calls.

  void join(Duration timeout, Joiner::Handler done) { joiner_.join(timeout, std::move(done)); }
  void write(std::vector<Record> records, Duration timeout, WriteHandler done,
             const StorePlan& plan = {});
  /// As dht::remove.
  void remove(const Id& key, const std::string& subkey, Duration timeout, WriteHandler done,
              const std::stop_token& stop = {});
  void read(std::vector<Id> keys, const ReadPlan& plan, Duration timeout, ReadHandler done) {
    dht::get(queries_, std::move(keys), plan, timeout, std::move(done));
  }
  Leases& leases() { return leases_; }
  Watches& watches() { return watches_; }
  void add_validator(RecordFilter::Validator validator) { filter_.add(std::move(validator)); }

  /// Starts or stops holding records for others, as when we learn whether they can reach us.
  void set_holding(bool holds_records, std::span<const PeerId> peers_to_tell);

  // The environment's events.

  void wake() { context_.schedule.wake(); }
  /// A put is answered once it is written, and any other request before this returns.
  /// `reply_bytes` is as for Server::find.
  void serve(const PeerId& from, Request request, Server::Respond respond,
             std::size_t reply_bytes = kBatchBytes);
  void on_reply(const PeerId& from, RequestId id, Reply reply) {
    requests_.on_reply(from, id, std::move(reply));
  }
  void on_failure(const PeerId& peer, RequestId id, const Error& error) {
    requests_.on_failure(peer, id, error);
  }
  void on_notification(const PeerId& from, Notification notification) {
    watches_.on_notification(from, std::move(notification));
  }
  /// The stream on which the peer's notifications would come has ended.
  void on_link_lost(const PeerId& peer) { watches_.on_link_lost(peer); }
  /// The connection to the peer broke without a goodbye, as it does when a process is killed.
  void on_broken_connection(const PeerId& peer);

  const Contact& self() const { return context_.self; }
  Sender sender() const { return context_.sender(); }
  const Contacts& contacts() const { return contacts_; }
  const Requests& requests() const { return requests_; }
  bool is_healthy() const { return problem().empty(); }
  /// Why it is not healthy, or empty.
  std::string problem() const;
  const std::string& storage_problem() const { return store_.health().problem(); }
  /// Of the records that are waiting for the disk.
  std::size_t unwritten_bytes() const { return store_.unwritten_bytes(); }
  const Metrics& metrics() const { return context_.metrics; }
  std::size_t replicas() const { return context_.config.replicas; }
  Duration request_timeout() const { return context_.config.request_timeout; }
  /// How many watches this node serves as a holder.
  std::size_t subscriptions() const { return watchers_.size(); }

 private:
  Reply pong(const PeerId& from, const Request& ping);
  void tell(std::span<const PeerId> peers);
  bool push(const PeerId& to, const Notification& notification);
  void on_put(std::span<const Record> records, std::span<const Receipt> receipts);
  void on_change(const Contact& contact, Contacts::Change change);

  Context context_;
  Observer observer_;
  RecordFilter filter_;
  Contacts contacts_;
  Requests requests_;
  Watchers watchers_;
  LocalStore store_;
  Server server_;
  ValueFetcher value_fetcher_;
  Queries queries_;
  Refresher refresher_;
  Joiner joiner_;
  LivenessChecker liveness_;
  RecordPusher record_pusher_;
  Releaser releaser_;
  Replicator replicator_;
  Filler filler_;
  HandOver hand_over_;
  Reclaimer reclaimer_;
  Leases leases_;
  Watches watches_;
  RateLimitedLog log_{context_};
  bool is_leaving_ = false;
};

}  // namespace hivekad::dht
