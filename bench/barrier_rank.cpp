// One rank of a timed barrier, for `dhttool run`. Usage: barrier_rank [ROUNDS [VALUE_BYTES]]
//
// Rank 0 prints the median and the 99th percentile of a round. With VALUE_BYTES, it prints a line
// for each round instead, with the bytes that the average rank has sent and received in it.

#include <algorithm>
#include <iostream>

#include <hivekad/hivekad.hpp>

namespace {

void count_traffic(hivekad::Node& node, hivekad::BarrierOptions options, std::size_t rounds,
                   std::size_t bytes) {
  const auto moved = [&] { return node.metrics().bytes_received + node.metrics().bytes_sent; };
  const auto value_of = [&](std::int64_t rank) {
    return hivekad::Value(std::string(bytes, static_cast<char>('a' + rank % 26)));
  };
  auto counted = hivekad::Barrier::create(node, options).value();
  options.name = "totals";
  auto totals = hivekad::Barrier::create(node, options).value();
  for (std::size_t round = 0; round < rounds; ++round) {
    const std::uint64_t before = moved();
    const auto values = counted.wait(value_of(options.rank)).value();
    for (std::int64_t rank = 0; rank < options.size; ++rank) {
      if (values.at(rank) != value_of(rank)) throw std::runtime_error("a wrong value");
    }
    // Copies that were still on their way count too.
    totals.wait().value();
    const auto counts = totals.wait(moved() - before).value();
    std::int64_t total = 0;
    for (const hivekad::Value& count : counts) total += count.as<std::int64_t>();
    if (options.rank == 0) std::cout << total / options.size << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::size_t rounds = argc > 1 ? std::stoul(argv[1]) : 100;
  const auto launch = hivekad::Launch::from_environment().value();
  const hivekad::BarrierOptions options{launch.job, "timed", launch.rank, launch.size};
  auto node = hivekad::Node::start(launch.node).value();
  if (argc > 2) {
    count_traffic(node, options, rounds, std::stoul(argv[2]));
    return 0;
  }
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
