#include "sim/simulator.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <utility>

namespace hivekad::sim {
namespace {

constexpr UnixTime kStart = 1'800'000'000;
constexpr Duration kCallTimeout = 30s;
constexpr std::size_t kPieceBytes = 8 << 10;

}  // namespace

PeerId peer_numbered(std::uint64_t number) {
  std::string multihash("\0\x08________", 10);
  std::memcpy(&multihash[2], &number, sizeof number);
  return PeerId::from_bytes(multihash).value();
}

Node& Simulator::add(NodeSetup setup) {
  Node& node = nodes_.emplace_back(*this, nodes_.size(), std::move(setup));
  node.start();
  return node;
}

void Simulator::grow(std::size_t count, std::size_t seed, Duration interval) {
  for (std::size_t i = 0; i < count; ++i) {
    add({.seeds = {seed}});
    run_for(interval);
  }
  run_for(1s + 50 * conditions.latency);
}

Node& Simulator::any_running() {
  while (true) {
    Node& node = nodes_[below(nodes_.size())];
    if (node.is_available()) return node;
  }
}

std::vector<Node*> Simulator::nearest(const Id& key, std::size_t count) {
  std::vector<Node*> holders;
  for (Node& node : nodes_) {
    if (node.is_holder()) holders.push_back(&node);
  }
  const auto end = holders.begin() + static_cast<std::ptrdiff_t>(std::min(count, holders.size()));
  std::ranges::partial_sort(holders, end, {},
                            [&](const Node* node) { return dht::distance(key, node->id()); });
  holders.erase(end, holders.end());
  return holders;
}

void Simulator::run_for(Duration duration) {
  const Duration end = elapsed_ + duration;
  while (!events_.empty() && events_.top().time <= end) step();
  elapsed_ = end;
}

bool Simulator::run_until(const std::function<bool()>& condition, Duration limit,
                          Duration interval) {
  for (const Duration end = elapsed_ + limit; !condition(); run_for(interval)) {
    if (elapsed_ >= end) return false;
  }
  return true;
}

template <class T>
T Simulator::wait(const std::function<void(std::function<void(T)>)>& call) {
  std::optional<T> result;
  call([&](T outcome) { result = std::move(outcome); });
  for (const Duration end = elapsed_ + 2 * kCallTimeout; !result; step()) {
    if (elapsed_ > end || events_.empty()) throw std::logic_error("a call outlived its deadline");
  }
  return std::move(*result);
}

std::vector<dht::WriteOutcome> Simulator::write(Node& node, std::vector<Record> records,
                                                const dht::StorePlan& plan) {
  return wait<std::vector<dht::WriteOutcome>>(
      [&](auto done) { node.dht().write(std::move(records), kCallTimeout, done, plan); });
}

dht::WriteOutcome Simulator::write(Node& node, const Record& record, const dht::StorePlan& plan) {
  return write(node, std::vector{record}, plan).at(0);
}

dht::WriteOutcome Simulator::remove(Node& node, const Id& key, const std::string& subkey) {
  const auto remove = [&](auto done) { node.dht().remove(key, subkey, kCallTimeout, done); };
  return wait<std::vector<dht::WriteOutcome>>(remove).at(0);
}

std::vector<dht::ReadOutcome> Simulator::read(Node& node, std::vector<Id> keys,
                                              const dht::ReadPlan& plan) {
  return wait<std::vector<dht::ReadOutcome>>(
      [&](auto done) { node.dht().read(std::move(keys), plan, kCallTimeout, done); });
}

dht::ReadOutcome Simulator::read(Node& node, const Id& key, const dht::ReadPlan& plan) {
  return read(node, std::vector{key}, plan).at(0);
}

Result<> Simulator::join(Node& node) {
  return wait<Result<>>([&](auto done) { node.dht().join(kCallTimeout, done); });
}

UnixTime Simulator::unix_now() const {
  return kStart + to_seconds(elapsed_);
}

Id Simulator::random_id() {
  Id id;
  for (std::uint8_t& octet : id.octets) octet = static_cast<std::uint8_t>(random());
  return id;
}

DiskFaults Simulator::random_faults() {
  const double share = 0.1 * static_cast<double>(1 + below(10));
  switch (below(6)) {
    case 0:
      return {.delay = 1ms * (1 + below(500))};
    case 1:
      return {.is_full = true};
    case 2:
      return {.read_failures = share};
    case 3:
      return {.delay = 5ms, .write_failures = share};
    default:
      return {};
  }
}

Record Simulator::random_record(Duration ttl) {
  return {.key = random_id(),
          .value = std::to_string(random()),
          .expiration = unix_now() + to_seconds(ttl)};
}

bool Simulator::chance(double probability) {
  return probability > 0 && static_cast<double>(random() >> 11) * 0x1p-53 < probability;
}

void Simulator::after(Duration delay, std::function<void()> action) {
  events_.push({elapsed_ + std::max(delay, Duration()), ++events_made_, std::move(action)});
}

void Simulator::transmit(const Node& from, const Node& to, std::function<void()> action) {
  if (from.side != to.side || from.cannot_reach.contains(to.index) || chance(conditions.loss))
    return;
  after(conditions.latency + Duration(below(conditions.jitter.count() + 1)), std::move(action));
}

void Simulator::transfer(Node& from, Node& to, std::size_t bytes, std::function<bool()> is_wanted,
                         std::function<void()> action) {
  if (from.setup.bytes_per_second == 0 && to.setup.bytes_per_second == 0) {
    return transmit(from, to, std::move(action));
  }
  const std::size_t piece = std::min(bytes, kPieceBytes);
  pass(from, to, piece,
       [=, this, &from, &to, is_wanted = std::move(is_wanted),
        action = std::move(action)]() mutable {
         if (bytes == piece) return transmit(from, to, std::move(action));
         if (from.is_running() && is_wanted()) {
           transfer(from, to, bytes - piece, std::move(is_wanted), std::move(action));
         }
       });
}

void Simulator::pass(Node& from, Node& to, std::size_t bytes, std::function<void()> action) {
  const auto occupy = [&](Duration& busy_until, double rate) {
    const std::chrono::duration<double> time(rate == 0 ? 0 : static_cast<double>(bytes) / rate);
    return busy_until = std::max(busy_until, elapsed_) + std::chrono::duration_cast<Duration>(time);
  };
  const Duration through = std::max(occupy(from.link.up_until, from.setup.bytes_per_second),
                                    occupy(to.link.down_until, to.setup.bytes_per_second));
  after(through - elapsed_, [bytes, &from, &to, action = std::move(action)] {
    if (from.side == to.side && to.is_running()) {
      from.link.bytes_sent += bytes;
      to.link.bytes_received += bytes;
      from.link.bytes_moved[to.index] += bytes;
      to.link.bytes_moved[from.index] += bytes;
    }
    action();
  });
}

Node* Simulator::find(const PeerId& peer) {
  std::uint64_t number = 0;
  std::memcpy(&number, &peer.bytes()[2], sizeof number);
  return number < nodes_.size() ? &nodes_[number] : nullptr;
}

void Simulator::step() {
  elapsed_ = events_.top().time;
  const auto action = std::move(events_.top().action);
  events_.pop();
  action();
}

}  // namespace hivekad::sim
