// Workloads through the public API, for the tests in this folder: load COMMAND PEER [ARGUMENT...]

#include <algorithm>
#include <chrono>
#include <future>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <hivekad/hivekad.hpp>

namespace {

using namespace hivekad;
using namespace std::chrono_literals;
using Arguments = std::vector<std::string>;

constexpr Duration kPatience = 60s;

/// It can be checked from its key alone.
Value value_for(const std::string& key, std::size_t bytes) {
  return Bytes(key + std::string(bytes, key.back()));
}

/// PREFIX COUNT BYTES BATCH [TTL]. Prints each key once it is acknowledged, and stops at a failure.
void write(Node& node, const Arguments& arguments) {
  const std::size_t count = std::stoul(arguments.at(1));
  const std::chrono::seconds ttl(arguments.size() > 4 ? std::stoi(arguments[4]) : 3600);
  for (std::size_t next = 0; next < count;) {
    std::vector<std::string> keys;
    std::vector<Write> writes;
    while (next < count && keys.size() < std::stoul(arguments.at(3))) {
      const std::string& key = keys.emplace_back(arguments[0] + std::to_string(next++));
      writes.push_back({key, value_for(key, std::stoul(arguments[2])), ttl});
    }
    const auto results = node.store_many(writes, {kPatience});
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!results[i]) throw Exception(*results[i].error);
      std::cout << keys[i] << '\n' << std::flush;
    }
  }
}

/// PREFIX THREADS COUNT. Each stores that many small records in turn. Prints their keys.
void writers(Node& node, const Arguments& arguments) {
  const auto work = [&](const std::string& prefix) {
    std::string keys;
    for (int i = 0; i < std::stoi(arguments.at(2)); ++i) {
      const std::string key = prefix + std::to_string(i);
      const StoreResult stored = node.store(key, value_for(key, 100));
      if (!stored) throw Exception(*stored.error);
      keys += key + '\n';
    }
    return keys;
  };
  std::vector<std::future<std::string>> threads(std::stoul(arguments.at(1)));
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::async(std::launch::async, work, arguments[0] + std::to_string(i) + '-');
  }
  for (auto& thread : threads) std::cout << thread.get();
}

/// SUBKEYS BYTES. Stores them under one key, and prints how many were taken and how many are read.
/// Then it prints the last refusal.
void bulky(Node& node, const Arguments& arguments) {
  const Value value = value_for("bulky", std::stoul(arguments.at(1)));
  int taken = 0;
  std::string refusal;
  for (int i = 0; i < std::stoi(arguments[0]); ++i) {
    const StoreResult stored = node.store("bulky", value, {.subkey = i, .timeout = kPatience});
    if (stored) ++taken;
    if (!stored) refusal = stored.error->message;
  }
  const Found found = node.get("bulky", {.timeout = kPatience}).value();
  std::cout << taken << ' ' << std::ranges::count(found.items, value, &Item::value) << ' '
            << refusal;
}

/// BYTES. Prints those of the keys on standard input that do not have their value.
void missing(Node& node, const Arguments& arguments) {
  std::vector<std::string> keys;
  for (std::string key; std::cin >> key;) keys.push_back(key);
  const auto found = node.get_many({keys.begin(), keys.end()}, {.timeout = kPatience});
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (found[i] && found[i]->value == value_for(keys[i], std::stoul(arguments.at(0)))) continue;
    std::cout << keys[i] << '\n';
  }
}

/// KEY BYTES. Prints the replicas, and how many peers were dropped.
void store(Node& node, const Arguments& arguments) {
  const StoreResult stored =
      node.store(arguments.at(0), value_for(arguments[0], std::stoul(arguments.at(1))));
  stored.value();
  std::cout << stored.replicas << ' ' << node.metrics().peers_left << '\n';
}

/// COUNT BYTES. Starts to store that many, and then reads a small record for each line of input.
void beside(Node& node, const Arguments& arguments) {
  node.store("small", 1).value();
  std::vector<Write> writes(std::stoul(arguments.at(0)),
                            {0, value_for("bulk", std::stoul(arguments.at(1)))});
  for (std::size_t i = 0; i < writes.size(); ++i) writes[i].key = i;
  auto storing =
      std::async(std::launch::async, [&] { return node.store_many(writes, {kPatience}); });
  for (std::string line; std::getline(std::cin, line);)
    std::cout << node.get("small").value().value << '\n' << std::flush;
  for (const StoreResult& stored : storing.get()) stored.value();
}

/// KEY SUBKEYS [BYTES]. Each value is its subkey, or has that size.
void dictionary(Node& node, const Arguments& arguments) {
  const int count = std::stoi(arguments.at(1));
  std::vector<Write> writes;
  writes.reserve(count);
  for (int i = 0; i < count; ++i) {
    const Value value = arguments.size() > 2 ? value_for("item", std::stoul(arguments[2])) : i;
    writes.push_back({arguments[0], value, 1h, {}, i});
  }
  for (const StoreResult& result : node.store_many(writes, {kPatience})) {
    if (!result) throw Exception(*result.error);
  }
}

/// KEY SUBKEYS. Says when it waits for that many, and prints how many its watch then gives.
void threshold(Node& node, const Arguments& arguments) {
  Watch watch = node.watch(arguments.at(0), {std::stoul(arguments.at(1))});
  // A read takes longer than the subscription that began before it.
  std::cout << (node.get(arguments[0]) ? "too late" : "waiting") << '\n' << std::flush;
  std::cout << watch.next({kPatience}).value().size() << '\n';
}

/// ROUNDS. In each, 32 threads store 1 MiB. Prints the replicas of each, and waits for its input to
/// end, so that its memory can be looked at.
void threads(Node& node, const Arguments& arguments) {
  for (int round = 0; round < std::stoi(arguments.at(0)); ++round) {
    std::vector<std::future<StoreResult>> calls(32);
    for (std::size_t i = 0; i < calls.size(); ++i) {
      calls[i] = std::async(std::launch::async, [&, i] {
        return node.store(i, value_for("large", 1 << 20), {.timeout = kPatience});
      });
    }
    for (auto& call : calls) std::cout << call.get().replicas << ' ';
  }
  std::cout << '\n' << std::flush;
  std::cin.ignore();
}

/// SECONDS. Stores records that live for 20 s, half of them in dictionaries, and reads each back.
/// Prints how many it tried, and how many failed.
void steady(Node& node, const Arguments& arguments) {
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(arguments.at(0)));
  int tried = 0;
  int failed = 0;
  for (; std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(20ms)) {
    const bool is_item = ++tried % 2 == 0;
    const std::string key =
        (is_item ? "group-" : "key-") + std::to_string(is_item ? tried / 20 : tried);
    const Value subkey = is_item ? Value(tried) : Value();
    const Value value = value_for(key, 2000);
    const bool stored = static_cast<bool>(node.store(key, value, {.ttl = 20s, .subkey = subkey}));
    const auto found = node.get(key, {.latest = true});
    if (!stored || !found || (is_item ? !found->find(subkey) : found->value != value)) ++failed;
  }
  std::cout << tried << ' ' << failed << '\n';
}

/// NODES. Runs that many in this process. Prints how many could read what the next one stored.
void crowd(Node& first, const Arguments& arguments) {
  const auto seed = first.holders("any").value().at(0).peer.addresses;
  const std::size_t count = std::stoul(arguments.at(0));
  std::vector<Node> nodes;
  while (nodes.size() < count) nodes.push_back(Node::start({.initial_peers = seed}).value());
  std::size_t working = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const StoreResult stored = nodes[(i + 1) % count].store(i, i);
    const GetResult found = nodes[i].get(i, {.latest = true});
    if (stored && !stored.local_only && found && !found->local_only) ++working;
  }
  std::cout << working << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments words(argv + 1, argv + argc);
  const std::map<std::string, void (*)(Node&, const Arguments&)> commands = {
      {"write", write},   {"missing", missing}, {"dictionary", dictionary}, {"threads", threads},
      {"steady", steady}, {"crowd", crowd},     {"writers", writers},       {"bulky", bulky},
      {"store", store},   {"beside", beside},   {"threshold", threshold}};
  Node node = Node::start({.initial_peers = {words.at(1)}, .listen = {}}).value();
  commands.at(words[0])(node, {words.begin() + 2, words.end()});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
