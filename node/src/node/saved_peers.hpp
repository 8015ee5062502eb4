#pragma once

#include <vector>

#include "core/logger.hpp"
#include "net/host.hpp"
#include "node/data_dir.hpp"

namespace hivekad::node {

/// The peers met most recently, kept in the data folder so that a restart needs no seed. A peer
/// that leaves stays listed. Otherwise, when a whole swarm stops, the last node would have an empty
/// list.
class SavedPeers {
 public:
  /// Loads the list, and puts its addresses in the book.
  SavedPeers(net::Loop& loop, net::AddressBook& book, DataDir folder, Logger log);

  const std::vector<PeerId>& peers() const { return peers_; }
  bool contains(const PeerId& peer) const;

  /// Lists the peer, and saves soon. If the list is full, one for which `is_present` is false
  /// makes room.
  void add(const PeerId& peer, const std::function<bool(const PeerId&)>& is_present);
  /// For when a listed peer's addresses may have changed.
  void save_soon();
  /// Saves now if a save is planned.
  void flush();

 private:
  void save();

  net::AddressBook& book_;
  DataDir folder_;
  Logger log_;
  net::Timer next_save_;
  std::vector<PeerId> peers_;
  bool has_saved_any_ = false;
  bool has_warned_ = false;
};

}  // namespace hivekad::node
