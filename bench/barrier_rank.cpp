// One rank of a timed barrier, for `dhttool run`. Rank 0 prints the median and the 99th percentile.

#include <algorithm>
#include <iostream>

#include <hivekad/hivekad.hpp>

int main(int argc, char** argv) try {
  const std::size_t rounds = argc > 1 ? std::stoul(argv[1]) : 100;
  const auto launch = hivekad::Launch::from_environment().value();
  const hivekad::BarrierOptions options{launch.job, "timed", launch.rank, launch.size};
  auto node = hivekad::Node::start(launch.node).value();
  auto barrier = hivekad::Barrier::create(node, options).value();

  // The first rounds wait for the other processes to start, and open the connections.
  for (int round = 0; round < 3; ++round) barrier.wait().value();
  std::vector<double> times(rounds);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    const auto values = barrier.wait(options.rank).value();
    time = hivekad::to_seconds(std::chrono::steady_clock::now() - start);
    if (values.back() != hivekad::Value(options.size - 1))
      throw std::runtime_error("a wrong value");
  }
  std::ranges::sort(times);
  if (options.rank == 0) std::cout << times[rounds / 2] << ' ' << times[rounds * 99 / 100] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
