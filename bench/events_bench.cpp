// Events to another process on loopback, until its handler has run for the last of them.

#include <cstdint>
#include <semaphore>
#include <string>

#include <benchmark/benchmark.h>

#include <hivekad/hivekad.hpp>

#include "server_process.hpp"
#include "timing.hpp"

namespace hivekad::bench {
namespace {

/// Answers each event on "count" with the number of those on "steps" that came in order.
void count_events(ServerProcess::Parent parent) {
  Node node = Node::start().value();
  std::int64_t count = 0;
  Events events = Events::start(node).value();
  const auto on_step = [&](const Event& event) {
    if (event.payload.as<Map>().at(0).second == Value(count)) ++count;
  };
  const auto on_count = [&](const Event& /*event*/) {
    events.wait_for_subscribers("counted", 1).value();
    events.emit("counted", count).value();
  };
  events.on("steps", on_step).value();
  events.on("count", on_count).value();
  parent.tell(node.addresses().at(0));
  parent.wait_until_done();
}

class Publisher {
 public:
  Publisher() {
    const auto on_counted = [this](const Event& event) {
      count_ = event.payload.as<std::int64_t>();
      counted_.release();
    };
    events_.on("counted", on_counted).value();
    for (const char* topic : {"steps", "count"}) events_.wait_for_subscribers(topic, 1).value();
    require(are_all_handled());
  }

  void emit(const char* name, Value content) {
    Map payload{{"step", emitted_++}};
    payload.emplace_back(name, std::move(content));
    require(events_.emit("steps", std::move(payload)).value() == 1);
  }

  bool are_all_handled() {
    events_.emit("count", {}).value();
    counted_.acquire();
    return count_ == emitted_;
  }

 private:
  ServerProcess subscriber_{count_events};
  Node node_ = Node::start({.initial_peers = {subscriber_.address}}).value();
  std::binary_semaphore counted_{0};
  std::int64_t emitted_ = 0;
  std::int64_t count_ = 0;
  Events events_ = Events::start(node_).value();
};

/// Each iteration is one burst, which fits the sender's buffer.
void in_bursts(benchmark::State& state, int events, const Value& content) {
  Publisher publisher;
  one_by_one(state, [&](int /*number*/) {
    for (int i = 0; i < events; ++i) publisher.emit("content", content);
    return publisher.are_all_handled();
  });
}

void SmallEvents100000(benchmark::State& state) {
  in_bursts(state, 100'000, 0.5);
}

void LargeEvents50(benchmark::State& state) {
  in_bursts(state, 50, Bytes(std::string(1 << 20, 'x')));
}

BENCHMARK(SmallEvents100000)->Apply(in_real_time)->Iterations(9);
BENCHMARK(LargeEvents50)->Apply(in_real_time)->Iterations(9);

}  // namespace
}  // namespace hivekad::bench
