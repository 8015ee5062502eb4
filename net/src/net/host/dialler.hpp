#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "net/host/connection.hpp"
#include "net/host/connection_manager.hpp"
#include "net/host/dial.hpp"

namespace hivekad::net {

/// The dials under way: one for each peer however many wait for it, and max_dials at a time.
class Dialler {
 public:
  using Outcome = Result<std::shared_ptr<Connection>>;
  using Waiter = std::function<void(const Outcome&)>;

  Dialler(Context& context, ConnectionManager& connections)
      : context_(context), connections_(connections) {}

  /// Through the address book, and then the search.
  Result<> dial(const PeerId& peer, Waiter waiter);
  Result<> dial(const Multiaddr& address, Waiter waiter);

  /// Puts a secured pipe in the connection manager, whoever dialled, and gives it to those who wait
  /// for its peer.
  Outcome adopt(SecuredPipe pipe);
  /// Fails all waiters.
  void close();

 private:
  /// A peer, or an address whose peer is not known.
  using Key = std::pair<PeerId, Multiaddr>;
  struct Job {
    std::unique_ptr<Dial> dial;
    std::vector<Waiter> waiters;
    bool counted = false;  // in running_
  };

  Result<Dial*> join(const Key& key, Waiter waiter);
  void finish(const Key& key, Result<SecuredPipe> result);
  /// Ends the dial, if there is one.
  std::vector<Waiter> take_waiters(const Key& key);
  void notify(const std::vector<Waiter>& waiters, const Outcome& outcome);
  void free_place(Job& job);
  void start_queued();

  Context& context_;
  ConnectionManager& connections_;
  std::map<Key, Job> jobs_;
  std::deque<Key> queued_;
  std::size_t running_ = 0;
};

}  // namespace hivekad::net
