#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <hivekad/time.hpp>

#include "models/sharing/bits.hpp"

namespace hivekad::models {

/// How a holder of the whole model gives each chunk to a crowd about once.
///
/// Its fetchers take turns, a few at a time, and in its turn a fetcher is told which chunks to ask
/// for. Turns keep what is under way small, and spread the work of passing new chunks on.
class Feeder {
 public:
  using Fetcher = std::uint64_t;

  Feeder() = default;
  Feeder(std::size_t chunks, std::uint64_t random);

  /// The fetcher wants that many more suggestions. That ends its turn, if others are waiting.
  void on_ready(Fetcher fetcher, std::size_t more);
  void on_gone(Fetcher fetcher);
  /// Starts the turns that are due, and gives whose they are.
  std::vector<Fetcher> start_turns(Instant now);

  /// Empty if it is not the fetcher's turn. No chunks mean that it may choose for itself.
  std::optional<std::vector<ChunkNumber>> suggest(Fetcher fetcher, const Bits& needs);
  /// Whether to send a chunk now. Those that were not suggested get only a part of the link while
  /// the crowd is being fed, so that its impatience cannot starve it.
  bool admit(Fetcher fetcher, ChunkNumber chunk, bool is_sharer);

 private:
  struct State {
    std::size_t wanted = 0;
    std::set<ChunkNumber> suggested;
    bool is_waiting = false;
  };
  struct Turn {
    Instant began;
    bool is_used = false;
    /// Such a turn does not end.
    bool may_choose = false;
  };

  std::map<Fetcher, State> fetchers_;
  std::deque<Fetcher> waiting_;
  std::map<Fetcher, Turn> turns_;
  /// The chunks that nobody has been sent or suggested, and the last that was suggested.
  Bits fresh_;
  ChunkNumber cursor_ = 0;
  /// Grows with each suggestion, and pays for the other requests.
  std::size_t credit_ = 0;
};

}  // namespace hivekad::models
