#include "beside.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

#include <fmt/format.h>

#include "timing.hpp"

namespace hivekad::bench {
namespace {

constexpr Duration kTimeForPair = std::chrono::milliseconds(500);
constexpr std::size_t kLeastTurns = 3;

Duration time_of(const Work& work) {
  const auto start = Clock::now();
  require(work());
  return Clock::now() - start;
}

double median_seconds(std::vector<Duration> times) {
  std::ranges::sort(times);
  return to_seconds(times[times.size() / 2]);
}

}  // namespace

void beside(std::string_view title, const Work& ours, std::string_view floor_title,
            const Work& floor) {
  require(ours() && floor());  // To warm up.
  std::vector<Duration> our_times;
  std::vector<Duration> floor_times;
  const auto end = Clock::now() + kTimeForPair;
  while (our_times.size() < kLeastTurns || Clock::now() < end) {
    our_times.push_back(time_of(ours));
    floor_times.push_back(time_of(floor));
  }
  fmt::print(R"({{"{}\t{}": {{"seconds": {}, "floor": {}}}}}{})", title, floor_title,
             median_seconds(our_times), median_seconds(floor_times), '\n');
}

}  // namespace hivekad::bench
