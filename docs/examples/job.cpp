// Ranks that add up each other's gradients, step by step. Any of them may be killed at any time:
//
//   dhttool run -n 3 --max-restarts 1 -- example_job

#include <csignal>
#include <iostream>
#include <thread>

#include <hivekad/hivekad.hpp>

namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kSteps = 4;

/// Tries until it works, since a rank that was killed takes a moment to come back.
auto insist(const auto& attempt) {
  for (int tries = 1;; ++tries) {
    auto outcome = attempt();
    if (outcome || tries == 300) return std::move(outcome).value();
    std::this_thread::sleep_for(100ms);
  }
}

}  // namespace

int main() try {
  const auto launch = hivekad::Launch::from_environment().value();
  const std::string& job = launch.job;
  const std::int64_t rank = launch.rank;
  const std::int64_t size = launch.size;
  auto node = hivekad::Node::start(launch.node).value();

  hivekad::Endpoint endpoint(node);
  const auto gradient = [rank](const hivekad::Caller&, std::string_view step) {
    const std::vector<float> elements = {static_cast<float>(rank), std::stof(std::string(step))};
    return hivekad::encode_tensor(hivekad::Tensor::of<float>({2}, elements).value()).value();
  };
  endpoint.add_unary_handler("gradient", gradient).value();

  // After a restart this is refused until the old address has lapsed.
  auto registry = hivekad::Registry::create(node, {job, size, size, 2s}).value();
  insist([&] { return registry.register_dispatcher(rank, node.peer_id().to_string()); });

  const hivekad::Tuple checkpoint = {job, "checkpoint", rank};
  std::int64_t step = 0;
  double total = 0;
  if (const auto saved = node.get(checkpoint, {.latest = true})) {
    step = saved->value.as<hivekad::Tuple>().at(0).as<std::int64_t>();
    total = saved->value.as<hivekad::Tuple>().at(1).as<double>();
    std::cout << "resuming at step " << step << '\n' << std::flush;
  }

  auto barrier =
      hivekad::Barrier::create(node, {job, "step", rank, size, static_cast<std::uint64_t>(step)})
          .value();
  for (barrier.wait().value(); step < kSteps; barrier.wait().value()) {
    if (rank == 1 && step == 2 && launch.restarts == 0) std::raise(SIGKILL);
    for (std::int64_t other = 0; other < size; ++other) {
      const std::string reply = insist([&] {
        return endpoint.call_unary(registry.wait_for_dispatcher(other).value(), "gradient",
                                   std::to_string(step));
      });
      const hivekad::Tensor tensor = hivekad::decode_tensor(reply).value();
      for (const float element : tensor.as<float>()) total += element;
    }
    if (const auto stored = node.store(checkpoint, hivekad::Tuple{++step, total}); !stored) {
      throw hivekad::Exception(*stored.error);
    }
  }
  std::cout << "total " << total << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
