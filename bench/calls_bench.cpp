// Calls and large messages between two processes on loopback. bench/peers/calls.py runs the same
// work on hivemind and Dask.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include <benchmark/benchmark.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hivekad/hivekad.hpp>

#include "timing.hpp"

namespace hivekad::bench {
namespace {

constexpr std::size_t kLargeBytes = 64 << 20;

void serve(int parent) {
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
  const std::string address = node.addresses().at(0);
  require(write(parent, address.data(), address.size()) > 0);
  char nothing = 0;
  require(read(parent, &nothing, 1) == 0);
}

/// A process that serves until this object goes. It is forked while we have no other thread.
class Server {
 public:
  Server() {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
    child_ = fork();
    close(ends[child_ == 0 ? 0 : 1]);
    if (child_ == 0) {
      serve(ends[1]);
      _exit(0);
    }
    link_ = ends[0];
    address.resize(256);
    address.resize(std::max<ssize_t>(read(link_, address.data(), address.size()), 0));
  }
  ~Server() {
    close(link_);
    waitpid(child_, nullptr, 0);
  }

  std::string address;

 private:
  pid_t child_ = 0;
  int link_ = -1;
};

struct Pair {
  Server server;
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
