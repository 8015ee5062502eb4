#pragma once

#include <cstddef>
#include <vector>

#include <hivekad/hivemind_round.hpp>

namespace hivekad::averaging {

/// A run of one tensor's elements.
struct Part {
  std::size_t tensor = 0;
  std::size_t first = 0;
  std::size_t size = 0;

  friend bool operator==(const Part&, const Part&) = default;
};

/// Whether a weight is from 0 to the largest float32, so that no sum of weights overflows.
bool is_weight(double weight);

/// Fails with `invalid_argument` unless the plan can be run.
Result<> check(const AllReducePlan& plan);

/// Each peer's parts, exactly as hivemind deals them out. The shares cut all elements into ranges,
/// and a part goes to the first of the peers whose ranges overlap it most.
std::vector<std::vector<Part>> partition(const AllReducePlan& plan);

}  // namespace hivekad::averaging
