// Nodes on the caller's io_context, and Asio's completion tokens.

#include <optional>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

#include <hivekad/asio.hpp>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

namespace asio = boost::asio;

TEST(OwnContext, ManyNodesShareOneThreadAndThenLetItFinish) {
  asio::io_context context;
  auto nodes = swarm_of(30, {.io_context = &context});
  std::optional<GetResult> found;
  // Nothing has run yet, so the store has to wait for the join.
  nodes[29].async_store("k", 7, {}, [&](const StoreResult& stored) {
    EXPECT_FALSE(stored.local_only);
    EXPECT_TRUE(fails(nodes[1].get("k"), ErrorCode::would_deadlock));
    nodes[29].async_get("k", {.latest = true}, [&](GetResult result) {
      found = std::move(result);
      for (Node& node : nodes) node.stop();
    });
  });
  context.run();
  EXPECT_EQ(found.value()->value, Value(7));
}

TEST(OwnContext, SeveralThreadsMayRunIt) {
  asio::io_context context;
  auto nodes = swarm_of(8, {.io_context = &context});
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) thread = std::jthread([&] { context.run(); });
  for (Node& node : nodes) EXPECT_TRUE(succeeds(node.join()));
  for (int i = 0; i < 100; ++i) {
    EXPECT_TRUE(succeeds(nodes[i % 8].store(i, i)));
    EXPECT_EQ(nodes[(i + 3) % 8].get(i)->value, Value(i));
  }
  for (Node& node : nodes) node.async_stop({});
}

TEST(OwnContext, ANodeStopsEvenIfTheContextNeverRan) {
  asio::io_context context;
  std::optional<GetResult> found;
  Node::start({.io_context = &context})->async_get("k", {}, [&](GetResult result) {
    found = std::move(result);
  });
  EXPECT_TRUE(fails(found.value(), ErrorCode::cancelled));
}

TEST(Tokens, ServeStreamsAndServicesToo) {
  auto nodes = swarm_of(2);
  Endpoint server(nodes[0]);
  Endpoint client(nodes[1]);
  const auto bounce = [](const Caller&, Stream& stream) { stream.send(*stream.receive()).value(); };
  server.add_stream_handler("bounce", bounce).value();
  Stream stream =
      async_open_stream(client, nodes[0].peer_id(), "bounce", {}, asio::use_future).get().value();
  EXPECT_TRUE(succeeds(async_send(stream, 7, {}, asio::use_future).get()));
  EXPECT_EQ(async_receive(stream, {}, asio::use_future).get().value(), Value(7));
  async_close(server, asio::use_future).get();

  Barrier barrier = Barrier::create(nodes[0], {"job", "b", 0, 1}).value();
  EXPECT_EQ(async_wait(barrier, 3, {}, asio::use_future).get().value(), std::vector<Value>{3});
  Registry registry = Registry::create(nodes[0], {"r", 1, 1}).value();
  EXPECT_TRUE(succeeds(async_register_worker(registry, 0, 0, {}, asio::use_future).get()));
  Events events = Events::start(nodes[0]).value();
  EXPECT_EQ(async_emit(events, "t", 1, {}, asio::use_future).get().value(), 0);
  EXPECT_FALSE(async_scan(nodes[0], {}, asio::use_future).get()->records.empty());
}

TEST(Tokens, FuturesCarryTheOutcomes) {
  auto nodes = swarm_of(2);
  EXPECT_TRUE(succeeds(async_join(nodes[1], {}, asio::use_future).get()));
  EXPECT_TRUE(succeeds(async_keep_alive(nodes[0], "k", 1, {}, asio::use_future).get()));
  EXPECT_EQ(async_holders(nodes[0], "k", {}, asio::use_future).get()->size(), 2);
  EXPECT_EQ(async_store_many(nodes[0], {{"a", 1}, {"b", 2}}, {}, asio::use_future).get().size(), 2);
  EXPECT_EQ(async_get_many(nodes[1], {"a", "b"}, {}, asio::use_future).get().at(1)->value,
            Value(2));
}

#ifdef BOOST_ASIO_HAS_CO_AWAIT
asio::awaitable<Value> store_and_read(Node& writer, Node& reader) {
  const auto thread = std::this_thread::get_id();
  const WriteOptions options{.ttl = 1min};
  const StoreResult stored = co_await async_store(writer, "k", 5, options, asio::use_awaitable);
  EXPECT_TRUE(succeeds(stored));
  const GetResult found = co_await async_get(reader, "k", {}, asio::use_awaitable);
  EXPECT_EQ(std::this_thread::get_id(), thread);
  co_return found->value;
}

TEST(Tokens, ACoroutineResumesOnItsOwnContext) {
  auto nodes = swarm_of(2);
  asio::io_context context;
  auto value = asio::co_spawn(context, store_and_read(nodes[0], nodes[1]), asio::use_future);
  context.run();
  EXPECT_EQ(value.get(), Value(5));
}
#endif

}  // namespace
}  // namespace hivekad::test
