#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>

#include <hivekad/time.hpp>

namespace hivekad::models {

/// Lets fetchers that do not share take turns at a holder whose link is slow.
///
/// TCP keeps a few packets in flight on each connection, however slow the link. Dozens of them
/// overflow its buffer, and some then lose so many packets in a row that they fall silent.
class Seats {
 public:
  using Fetcher = std::uint64_t;

  /// Whether to send it a chunk of that size now. If not, it keeps its place while it asks again.
  bool admit(Fetcher fetcher, std::size_t bytes, Instant now);
  void on_gone(Fetcher fetcher);

 private:
  struct Seat {
    Instant taken;
    Instant last_used;
  };

  std::size_t count(Instant now);

  std::map<Fetcher, Seat> seated_;
  std::deque<Fetcher> waiting_;
  Instant period_began_;
  std::size_t bytes_in_period_ = 0;
  double bytes_per_second_ = 0;
};

}  // namespace hivekad::models
