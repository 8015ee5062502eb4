#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "dht/messages.hpp"

namespace hivekad::dht {

class Queries;

/// How our copy of one key compares with those of the nodes that should hold it.
struct Comparison {
  struct Holder {
    PeerId peer;
    bool agrees = false;
    bool is_filled = false;
  };

  /// How many records of the key we have. With none, no peer was asked.
  std::size_t records = 0;
  /// The nearest that answered and are staying, without ourselves.
  std::vector<Holder> holders;
  /// Whether we are among them.
  bool is_ours = false;
  /// What cut the query short, or kept us from reading our own copy.
  std::optional<Error> error;
};

/// Finds the holders of keys that we have, and compares digests with them.
void compare(Queries& queries, std::vector<Id> keys,
             std::function<void(std::vector<Comparison>)> done);

}  // namespace hivekad::dht
