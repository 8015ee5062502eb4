#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/id.hpp>
#include <hivekad/result.hpp>

#include "dhttool/run/copy.hpp"
#include "dhttool/run/job.hpp"

namespace hivekad::tools {

/// Where rank 0 may listen for the others, as torch's scripts do.
struct Master {
  std::string host;
  std::uint16_t port = 0;
};

/// Where this launcher's copies stand in the job, for one start of them.
struct Placement {
  std::size_t first_rank = 0;
  std::size_t size = 0;
  /// Our place among the launchers, and their number.
  std::size_t launcher_rank = 0;
  std::size_t launchers = 1;
  std::optional<Master> master;
  /// How often the whole job has been restarted.
  std::size_t attempt = 0;
  /// Tells the copies' records from those of an earlier start.
  std::string run = Id::random().hex().substr(0, 16);
};

/// For a launcher that runs all ranks.
Result<Placement> placement_of_whole(const Job& job);

/// A TCP port on which nothing listens just now.
Result<std::uint16_t> free_port();

/// Whether the user has set both MASTER_ADDR and MASTER_PORT.
bool has_master_from_user();

/// What tells one copy about its job.
Variables variables_of(const Job& job, const Placement& placement, std::size_t rank,
                       std::size_t restarts);

struct RankRange {
  std::size_t first = 0;
  std::size_t count = 0;

  std::size_t end() const { return first + count; }
  bool overlaps(const RankRange& other) const { return first < other.end() && other.first < end(); }
};

/// The first of the lowest `count` ranks in a row, below `size`, of which none is taken.
std::optional<std::size_t> lowest_free(std::vector<RankRange> taken, std::size_t count,
                                       std::size_t size);

}  // namespace hivekad::tools
