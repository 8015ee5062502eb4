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

/// Runs the dials, at most max_dials at a time. Callers who want the same peer share one dial.
class Dialler {
 public:
  using Outcome = Result<std::shared_ptr<Connection>>;
  using Waiter = std::function<void(const Outcome&)>;

  Dialler(Context& context, ConnectionManager& connections)
      : context_(context), connections_(connections) {}

  /// Tries the peer's addresses in the book, and then those that peer routing finds.
  Result<> dial(const PeerId& peer, Waiter waiter);
  Result<> dial(const Multiaddr& address, Waiter waiter);

  /// Adds a secured pipe, incoming or outgoing, to the ConnectionManager, and gives the connection
  /// to the callers who are waiting for its peer.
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
