#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "dht/search/copies.hpp"
#include "dht/search/read.hpp"
#include "routing/lookup.hpp"

namespace hivekad::dht {

/// What the answers so far prove about one key.
///
/// A read needs the answer of a witness: a filled node, which has been sent all the records that it
/// should hold. Any record that a witness lacks is either on nodes nearer to the key or nowhere, so
/// the read has to hear from those nearer nodes as well.
struct Evidence {
  const Lookup<Id>& lookup;
  const Copies& copies;

  bool has_candidate(Lookup<Id>::State state) const;
  /// Whether a witness is among the nearest peers that have answered.
  bool has_witness() const;
  bool is_among_nearest(const PeerId& peer, std::size_t count) const;
  /// Whether the read has to wait for records that it knows only by their digest.
  bool needs(const Copies::Copy& copy) const;
  /// Whether the copies are all the same. A node that is not a holder need not have one.
  bool do_holders_agree(std::size_t replicas) const;
  bool has_asked_everybody() const;
  bool awaits_peer_nearer_than_witness() const;

  /// The error to report if some holder may have records that we did not get.
  std::optional<Error> doubt() const;
  /// For a key of which nothing was found: `not_found` if one of its holders has answered, and
  /// otherwise `unreachable`.
  Error absence(std::size_t replicas) const;
  /// What each of the nearest peers has, or why it did not say.
  std::vector<ReadOutcome::Version> versions() const;
};

}  // namespace hivekad::dht
