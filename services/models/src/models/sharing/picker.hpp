#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <hivekad/time.hpp>

#include "models/sharing/bits.hpp"

namespace hivekad::models {

/// Which chunks a fetch still needs, and which to ask for next.
class Picker {
 public:
  Picker() = default;
  Picker(const Bits& missing, std::uint64_t random);

  const Bits& missing() const { return missing_; }
  /// The missing chunks that no holder owes, and that are not being checked.
  const Bits& unasked() const { return unasked_; }

  /// Counts the sharers that have a chunk. Holders of the whole model need not be counted.
  void count(ChunkNumber chunk, int change) { sharers_[chunk] += change; }

  /// The one that the fewest sharers have. The search ends early at one that has `fewest_possible`.
  ChunkNumber rarest(const Bits& candidates, int fewest_possible) const;
  /// The one among `offered` that has been owed for longest, if it was asked for before `late`.
  std::optional<ChunkNumber> overdue(const Bits& offered, Instant late) const;

  void on_asked(ChunkNumber chunk, Instant now);
  /// A holder that was asked will not deliver, or what it delivered was wrong.
  void on_lost(ChunkNumber chunk);
  /// False if another holder was quicker.
  bool on_checked(ChunkNumber chunk);

 private:
  struct Debt {
    Instant last_asked;
    unsigned holders = 0;
  };

  Bits missing_;
  Bits unasked_;
  std::vector<int> sharers_;
  std::map<ChunkNumber, Debt> owed_;
  /// Ties go to the first chunk after this. A crowd then picks different chunks, and a lone fetcher
  /// reads and writes in order.
  std::size_t origin_ = 0;
};

}  // namespace hivekad::models
