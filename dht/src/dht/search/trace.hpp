#pragma once

#include <functional>
#include <map>
#include <utility>

#include <hivekad/hop.hpp>

#include "dht/environment.hpp"
#include "routing/lookup.hpp"

namespace hivekad::dht {

/// Turns the questions and answers of a read into Hops.
class Trace {
 public:
  using Sink = std::function<void(const Hop&)>;

  Trace(const Environment& environment, Sink sink)
      : environment_(environment), sink_(std::move(sink)), start_(environment.now()) {}

  /// Notes the lookup's candidates that are new, and says how many those were.
  std::size_t note_candidates(const Lookup<Id>& lookup, std::size_t depth) {
    std::size_t added = 0;
    for (const auto& candidate : lookup.candidates()) {
      const Hop hop{lookup.target(), candidate.contact.peer, candidate.contact.id, depth};
      if (known_.try_emplace({hop.key, hop.peer_id}, Known{hop}).second) ++added;
    }
    return added;
  }

  void on_question(const Id& key, const PeerId& peer) {
    Known& known = known_[{key, peer}];
    known.hop.asked_after = environment_.now() - start_;
    known.is_awaited = true;
  }

  void on_answer(const Lookup<Id>& lookup, const PeerId& peer, std::size_t records) {
    Known& known = known_[{lookup.target(), peer}];
    known.hop.records = records;
    known.hop.new_contacts = note_candidates(lookup, known.hop.depth + 1);
    tell(known);
  }

  void on_failure(const Id& key, const PeerId& peer, const Error& error) {
    Known& known = known_[{key, peer}];
    known.hop.error = error;
    tell(known);
  }

  void on_end() {
    for (auto& [name, known] : known_) {
      if (!known.is_awaited) continue;
      known.hop.error = {ErrorCode::cancelled, "the lookup ended without its answer"};
      tell(known);
    }
  }

 private:
  struct Known {
    Hop hop;
    bool is_awaited = false;
  };

  void tell(Known& known) {
    known.is_awaited = false;
    known.hop.took = environment_.now() - start_ - known.hop.asked_after;
    known.hop.shared_bits = shared_bits(known.hop.key, known.hop.node_id);
    sink_(known.hop);
  }

  const Environment& environment_;
  Sink sink_;
  Instant start_;
  std::map<std::pair<Id, PeerId>, Known> known_;
};

}  // namespace hivekad::dht
