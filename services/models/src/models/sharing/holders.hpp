#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include <hivekad/time.hpp>

#include "models/sharing/messages.hpp"

namespace hivekad::models {

/// The holders that a fetch has heard of, and when each may be tried.
class Holders {
 public:
  struct Entry {
    Contact contact;
    /// Whether it has an offer in the DHT. The others are fetchers, which come and go.
    bool has_offer = false;
    bool is_linked = false;
    unsigned failures = 0;
    Instant next_try;
  };

  void learn(const Contact& contact, bool has_offer);

  /// One that may be tried now, at random among those that have failed least. Null if none may.
  const Entry* choose(Instant now, bool prefers_offers, std::uint64_t random) const;
  /// That one, if it may be tried now.
  const Entry* find(const Contact::Key& key, Instant now) const;

  void on_linked(const Contact::Key& key) { entries_.at(key).is_linked = true; }
  void on_failed(const Contact::Key& key, Instant now, std::uint64_t random);
  void on_released(const Contact::Key& key, Instant next_try);
  /// It is never tried again, at any door.
  void ban(const PeerId& liar) { liars_.insert(liar); }

 private:
  bool is_ready(const Entry& entry, Instant now) const;

  std::map<Contact::Key, Entry> entries_;
  std::set<PeerId> liars_;
};

}  // namespace hivekad::models
