// One process of a job, for the tests that need a long-lived node.
//
//   member steps SEED RANK SIZE STEPS   Two barriers a step, with random delays. Prints its
//   address,
//                                       waits for a line, and then prints when it enters and
//                                       leaves.
//   member registry SEED RANK SIZE      Each line of input takes it to the registry's next stage.
//   member echo SEED                    Prints its addresses, and answers the call "echo".
//   member relay SEED HOST FROM TO      Passes the events of one topic on to another, and prints
//                                       them. With "-" as FROM it makes one for each line of input.

#include <iostream>
#include <random>
#include <sstream>
#include <thread>

#include <hivekad/hivekad.hpp>

namespace hivekad {
namespace {

using namespace std::chrono_literals;
using Arguments = std::vector<std::string>;

bool await_line() {
  std::string line;
  return static_cast<bool>(std::getline(std::cin, line));
}

/// The seeds are between commas, or "-".
Node join(const std::string& seeds, NodeOptions options = {}) {
  std::istringstream list(seeds == "-" ? "" : seeds);
  for (std::string seed; std::getline(list, seed, ',');) options.initial_peers.push_back(seed);
  return Node::start(options).value();
}

void steps(const Arguments& words) {
  Node node = join(words.at(0));
  const int rank = std::stoi(words.at(1));
  Barrier barrier = Barrier::create(node, {"job", "b", rank, std::stoi(words.at(2))}).value();
  std::cout << node.addresses()[0] << '\n';
  await_line();
  std::minstd_rand random(rank + 1);
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch().count(); };
  for (int round = 0; round < 2 * std::stoi(words.at(3)); ++round) {
    std::this_thread::sleep_for(1ms * (random() % 20));
    const auto entered = now();
    barrier.wait({}, {1min}).value();
    std::cout << entered << ' ' << now() << '\n';
  }
}

void registry(const Arguments& words) {
  Node node = join(words.at(0), {.listen = {}});
  const int rank = std::stoi(words.at(1));
  const int size = std::stoi(words.at(2));
  Registry registry = Registry::create(node, {"job", size, size}).value();
  registry.register_worker((rank + 1) % size, rank).value();
  std::cout << "joined\n";
  await_line();
  registry.register_dispatcher(rank, "host:" + words[1]).value();
  std::cout << registry.wait_for_dispatcher((rank + 1) % size).value() << ' '
            << registry.wait_for_workers(rank).value().at(0) << '\n';
  if (rank == 0 && await_line()) registry.shut_down().value();
  registry.wait_for_shutdown().value();
}

void echo(const Arguments& words) {
  Node node = join(words.at(0));
  Endpoint endpoint(node);
  endpoint
      .add_handler("echo", [](const Caller& /*caller*/, const Value& request) { return request; })
      .value();
  for (const std::string& address : node.addresses()) std::cout << address << ' ';
  std::cout << '\n';
  await_line();
}

void relay(const Arguments& words) {
  // Both are short, so that even a short outage outlasts the subscriptions.
  Node node = join(words.at(0), {.listen = {words.at(1) + ":0"}, .request_timeout = 1s});
  Events events = Events::start(node, {.max_buffer_bytes = 128 << 20, .ttl = 2s}).value();
  const std::string& from = words.at(2);
  const std::string& to = words.at(3);
  if (to != "-") events.wait_for_subscribers(to, 1).value();
  const auto pass_on = [&](const Event& event) {
    std::cout << event.payload.as<Tuple>()[0] << ' ' << event.missed << '\n';
    if (to != "-") events.emit(to, event.payload).value();
  };
  if (from != "-") events.on(from, pass_on).value();
  if (from == "-") std::cout << "ready\n";
  for (int number = 0; await_line(); ++number) {
    events.emit(to, Tuple{number, Bytes(std::string(1 << 20, 'x'))}).value();
  }
}

}  // namespace
}  // namespace hivekad

int main(int argc, char** argv) try {
  std::cout << std::unitbuf;
  const hivekad::Arguments words(argv + std::min(argc, 2), argv + argc);
  const std::string role = argc > 1 ? argv[1] : "";
  (role == "steps"      ? hivekad::steps
   : role == "registry" ? hivekad::registry
   : role == "echo"     ? hivekad::echo
                        : hivekad::relay)(words);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
