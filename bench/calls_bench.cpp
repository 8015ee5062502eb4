// Calls and large messages between two processes on loopback.

#include <cstdint>
#include <string>

#include <benchmark/benchmark.h>

#include <hivekad/hivekad.hpp>

#include "server_process.hpp"
#include "timing.hpp"

namespace hivekad::bench {
namespace {

constexpr std::size_t kLargeBytes = 64 << 20;

void serve(ServerProcess::Parent parent) {
  Node node = Node::start().value();
  Endpoint endpoint(node);
  const auto square = [](const Caller& /*caller*/, const Value& number) {
    return number.as<std::int64_t>() * number.as<std::int64_t>();
  };
  const auto sink = [](const Caller& /*caller*/, Stream& stream) {
    while (const auto frames = stream.receive_frames()) {
      stream.send(frames->at(0).bytes().size()).value();
    }
  };
  endpoint.add_handler("square", square).value();
  endpoint.add_stream_handler("sink", sink).value();
  parent.tell(node.addresses().at(0));
  parent.wait_until_done();
}

struct Pair {
  ServerProcess server{serve};
  Node node = Node::start({.initial_peers = {server.address}, .listen = {}}).value();
  Endpoint endpoint{node};
  PeerId callee = node.peers().at(0).peer_id;
};

void SmallCall(benchmark::State& state) {
  Pair pair;
  one_by_one(state, [&](int /*number*/) {
    return pair.endpoint.call(pair.callee, "square", 10).value() == Value(100);
  });
}

void SmallCall64InFlight(benchmark::State& state) {
  Pair pair;
  many_at_once(state, [&](int /*number*/, auto done) {
    pair.endpoint.async_call(pair.callee, "square", 10, {}, [done](const Result<Value>& reply) {
      done(reply && *reply == Value(100));
    });
  });
}

void Message64MiB(benchmark::State& state) {
  Pair pair;
  Stream stream = pair.endpoint.open_stream(pair.callee, "sink").value();
  const std::string message(kLargeBytes, 'x');
  one_by_one(state, [&](int /*number*/) {
    return stream.send_frames({{message}}) && stream.receive().value() == Value(kLargeBytes);
  });
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(kLargeBytes));
}

BENCHMARK(SmallCall)->Apply(in_real_time)->Iterations(10'000);
BENCHMARK(SmallCall64InFlight)->Apply(in_real_time)->Iterations(50'000);
BENCHMARK(Message64MiB)->Apply(in_real_time)->Iterations(15);

}  // namespace
}  // namespace hivekad::bench
