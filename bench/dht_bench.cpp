// The DHT's building blocks: ids, the routing table, and the two wire dialects.

#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <hivekad/value.hpp>

#include "dht/wire/native.hpp"
#include "dht/wire/stock.hpp"
#include "routing/table.hpp"

namespace hivekad::dht {
namespace {

/// The table of a node in a swarm of that size.
RoutingTable<Id> table_in_swarm_of(int nodes) {
  RoutingTable<Id> table(Id::of("self"));
  for (int i = 0; i < nodes; ++i) {
    const Id id = Id::of(i);
    table.insert({id, PeerId::from_bytes(std::string("\0\x14", 2).append(id.bytes())).value()});
  }
  return table;
}

/// A 100-byte value and 20 neighbours.
Reply typical_reply() {
  const Id key = Id::of("key");
  const Record record{.key = key, .value = std::string(100, 'x'), .expiration = 4e9};
  return {{key, 1}, FindReply{{{table_in_swarm_of(100).nearest(key, kBucketSize), {{record}}}}}};
}

struct OneAddress : native::Addresses {
  std::string_view of(const PeerId& /*peer*/) const override { return "\x08ip4-port"; }
  void learn(const PeerId& /*peer*/, std::string_view /*addresses*/) override {}
};

void IdOfKey(benchmark::State& state) {
  const Value key = Tuple{"expert", 17, "ffn"};
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(Id::of(key));
}
BENCHMARK(IdOfKey);

void TableNearest20(benchmark::State& state) {
  const auto table = table_in_swarm_of(static_cast<int>(state.range()));
  std::vector<Id> keys(1024);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = Id::of(-0.5 - static_cast<double>(i));
  std::size_t next = 0;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(table.nearest(keys[next++ % keys.size()], kBucketSize));
  }
}
BENCHMARK(TableNearest20)->Arg(16)->Arg(1000)->Arg(100'000);

void NativeReplyBothWays(benchmark::State& state) {
  const Reply reply = typical_reply();
  OneAddress addresses;
  for ([[maybe_unused]] auto _ : state) {
    std::string message;
    native::encode_reply(message, 1, reply, addresses);
    benchmark::DoNotOptimize(native::decode_reply(message, addresses).value());
  }
}
BENCHMARK(NativeReplyBothWays);

void StockReplyBothWays(benchmark::State& state) {
  const Reply reply = typical_reply();
  const std::vector keys{Id::of("key")};
  for ([[maybe_unused]] auto _ : state) {
    const std::string payload =
        stock::encode_find_reply(reply.sender, std::get<FindReply>(reply.body));
    benchmark::DoNotOptimize(stock::decode_find_reply(payload, keys).value());
  }
}
BENCHMARK(StockReplyBothWays);

}  // namespace
}  // namespace hivekad::dht
