// Handlers and calls, through the public API.

#include <atomic>
#include <filesystem>
#include <future>
#include <optional>
#include <semaphore>

#include "node/swarm.hpp"
#include "support/handlers.hpp"

namespace hivekad::test {
namespace {

const Value kLarge = Bytes(std::string(3 << 20, 'x'));

class Calls : public testing::Test {
 protected:
  Calls() { add_test_handlers(server); }

  /// Adds a handler "wait", which runs until it is asked to stop.
  void add_waiter(Endpoint& endpoint, const std::string& name = "wait") {
    const auto wait = [this](const Caller& caller, const Value& /*request*/) {
      std::binary_semaphore asked(0);
      const std::stop_callback on_stop(caller.stop, [&] { asked.release(); });
      ++waiting;
      asked.acquire();
      --waiting;
      return nullptr;
    };
    endpoint.add_handler(name, wait).value();
  }

  std::future<Result<Value>> start(const std::string& name, const Value& request = {},
                                   const RpcOptions& options = {.timeout = 1h}) {
    const auto promise = std::make_shared<std::promise<Result<Value>>>();
    client.async_call(callee, name, request, options,
                      [promise](Result<Value> reply) { promise->set_value(std::move(reply)); });
    return promise->get_future();
  }

  std::atomic<int> waiting = 0;
  std::vector<Node> nodes = swarm_of(3);
  Endpoint server{nodes[1]};
  Endpoint client{nodes[2]};
  const PeerId callee = nodes[1].peer_id();
};

TEST_F(Calls, WorkFromAnotherNodeASecondHandleAndTheSameNode) {
  Endpoint second(nodes[2]);
  Endpoint beside(nodes[1]);
  for (Endpoint* from : {&client, &second, &beside}) {
    EXPECT_EQ(from->call(callee, "square", 10).value(), Value(100));
    EXPECT_EQ(from->call(callee, "add", Tuple{1, 2}).value(), Value(3));
    EXPECT_EQ(from->call(callee, "add", Tuple{List{1, 2, 3}, List{12, 13}}).value(),
              Value(List{1, 2, 3, 12, 13}));
    EXPECT_TRUE(fails(from->call(callee, "boom", 1), ErrorCode::handler_failed, "boom"));
    EXPECT_EQ(from->call(callee, "cube", 2).value(), Value(8));
    EXPECT_EQ(from->call_unary(callee, "unary", "ab").value(), "ab");
    EXPECT_TRUE(fails(from->call_unary(callee, "unary", ""), ErrorCode::handler_failed, "boom"));
  }
  EXPECT_EQ(client.call(callee, "who", {}).value(), Value(nodes[2].peer_id().to_string()));
}

TEST_F(Calls, LargeRequestsAndRepliesBehaveAsSmallOnesDo) {
  server.add_handler("large", [](const Caller&, const Value&) { return kLarge; }).value();
  EXPECT_TRUE(client.call(callee, "large", 1).value() == kLarge);
  EXPECT_TRUE(client.call(callee, "echo", kLarge).value() == kLarge);
  EXPECT_TRUE(fails(client.call(callee, "boom", kLarge), ErrorCode::handler_failed, "boom"));
  EXPECT_TRUE(fails(client.call(callee, "nobody", kLarge), ErrorCode::unsupported));
  EXPECT_EQ(client.call_unary(callee, "unary", std::string(1 << 20, 'x'))->size(), 1 << 20);
  EXPECT_EQ(client.call(callee, "values", 5).value(), Value(5)) << "a stream handler will do";

  Endpoint strict(nodes[0], {.max_message_bytes = 1000});
  add_test_handlers(strict);
  EXPECT_TRUE(fails(strict.call(callee, "large", 1), ErrorCode::refused, "over the limit of 1000"));
  for (const Value& request : {kLarge, Value(std::string(2000, 'x'))}) {
    EXPECT_TRUE(fails(client.call(nodes[0].peer_id(), "echo", request), ErrorCode::refused,
                      "over the limit of 1000"));
  }
}

TEST_F(Calls, AnUnknownHandlerAnUnreachablePeerAndATimeoutDiffer) {
  add_waiter(server);
  EXPECT_TRUE(
      fails(client.call(callee, "nobody", 1), ErrorCode::unsupported, "no handler 'nobody'"));
  EXPECT_TRUE(fails(client.call(Node::start()->peer_id(), "echo", 1), ErrorCode::unreachable));
  EXPECT_TRUE(fails(client.call(callee, "wait", 1, {.timeout = 20ms}), ErrorCode::timed_out));
  EXPECT_TRUE(fails(client.call("nonsense", "echo", 1), ErrorCode::invalid_argument));
  EXPECT_TRUE(eventually([&] { return waiting == 0; }));
}

TEST_F(Calls, APeerThatHoldsNoRecordsIsFoundByItsIdAlone) {
  Node hidden = join(nodes[0], {.client_only = true});
  Endpoint there(hidden);
  add_test_handlers(there);
  Node stranger = client_of(nodes[1]);
  EXPECT_EQ(Endpoint(stranger).call(hidden.peer_id(), "square", 3).value(), Value(9));
}

TEST_F(Calls, CancellingEndsTheCallAndTellsTheHandler) {
  add_waiter(server);
  for (const Value& request : {Value(1), kLarge}) {
    std::stop_source stop;
    auto reply = start("wait", request, {.timeout = 1h, .stop = stop.get_token()});
    ASSERT_TRUE(eventually([&] { return waiting == 1; }));
    stop.request_stop();
    EXPECT_TRUE(fails(reply.get(), ErrorCode::cancelled));
    EXPECT_TRUE(eventually([&] { return waiting == 0; }));
  }
}

TEST_F(Calls, SlowHandlersDelayNeitherTheDhtNorOtherCalls) {
  add_waiter(server);
  for (int i = 0; i < 50; ++i) start("wait");
  ASSERT_TRUE(eventually([&] { return waiting == 50; }));
  EXPECT_EQ(client.call(callee, "square", 4).value(), Value(16));
  EXPECT_EQ(nodes[2].store("k", 1).replicas, 3);
}

TEST_F(Calls, OnePeerCannotTakeAllTheThreads) {
  Endpoint small(nodes[1], {.max_threads = 2, .max_waiting_calls = 2});
  add_waiter(small);
  small.add_handler("free", [](const Caller&, const Value&) { return 1; }).value();
  start("wait");
  ASSERT_TRUE(eventually([&] { return waiting == 1; }));
  start("wait");
  EXPECT_TRUE(fails(start("wait").get(), ErrorCode::refused, "max_waiting_calls"));
  EXPECT_EQ(Endpoint(nodes[0]).call(callee, "free", {}).value(), Value(1));
}

TEST_F(Calls, OnePeerCannotTakeAllTheMemory) {
  const std::string announces_256_mib("\0\0\0\0\x10\0\0\0", 8);
  std::vector<Stream> streams;
  for (int i = 0; i < 5; ++i) {
    streams.push_back(client.open_stream(callee, "echo").value());
    streams.back().write(announces_256_mib).value();
  }
  EXPECT_TRUE(
      fails(streams.back().receive(), ErrorCode::refused, "one peer are over half of the limit"));
  EXPECT_TRUE(Endpoint(nodes[0]).call(callee, "echo", kLarge).value() == kLarge);
  streams.clear();
  EXPECT_TRUE(client.call(callee, "echo", kLarge).value() == kLarge);
}

TEST_F(Calls, HandlersComeAndGoAndClosingOneHandleLeavesTheOthers) {
  Endpoint second(nodes[1]);
  add_waiter(second);
  EXPECT_TRUE(
      fails(second.add_handler("square", add_or_join), ErrorCode::invalid_argument, "already"));
  EXPECT_FALSE(second.remove_handler("square"));
  auto reply = start("wait");
  ASSERT_TRUE(eventually([&] { return waiting == 1; }));
  second.close();
  EXPECT_EQ(waiting, 0);
  EXPECT_TRUE(fails(reply.get(), ErrorCode::refused, "closed"));
  EXPECT_TRUE(fails(second.call(callee, "square", 1), ErrorCode::cancelled));
  EXPECT_TRUE(fails(client.call(callee, "wait", 1), ErrorCode::unsupported));

  EXPECT_EQ(client.call(callee, "square", 2).value(), Value(4));
  EXPECT_TRUE(server.remove_handler("square"));
  EXPECT_TRUE(fails(client.call(callee, "square", 2), ErrorCode::unsupported));
}

TEST_F(Calls, AHandlerMayCallBackAndMayCloseItsOwnEndpoint) {
  add_test_handlers(client);
  const auto last = [&](const Caller& caller, const Value& request) {
    Value reply = server.call(caller.peer, "square", request).value();
    if (integer(request) == 0) server.close();
    return reply;
  };
  server.add_handler("relay", last).value();
  EXPECT_EQ(client.call(callee, "relay", 5).value(), Value(25));
  EXPECT_TRUE(fails(client.call(callee, "relay", 0), ErrorCode::refused, "closed"));
}

TEST_F(Calls, StreamingCallsCarryItemsBothWaysAndTheHandlersError) {
  ItemStream items = client.call_streaming(callee, "twice").value();
  items.send("a").value();
  EXPECT_EQ(items.receive().value(), "a");
  items.send("b").value();
  items.finish().value();
  for (const char* item : {"a", "b", "b"}) EXPECT_EQ(items.receive().value(), item);
  EXPECT_EQ(items.receive().value(), std::nullopt);

  ItemStream failing = client.call_streaming(callee, "twice").value();
  failing.send("").value();
  EXPECT_TRUE(fails(failing.receive(), ErrorCode::handler_failed, "boom"));

  Stream values = client.open_stream(callee, "values").value();
  values.send("boom").value();
  EXPECT_TRUE(fails(values.receive(), ErrorCode::handler_failed, "boom"));
  EXPECT_TRUE(fails(client.open_stream(callee, "nobody"), ErrorCode::unsupported));
}

TEST_F(Calls, ACallerCanWaitForPeers) {
  EXPECT_TRUE(
      fails(client.wait_for_peers(3, {.timeout = 10ms}), ErrorCode::timed_out, "2 of 3 peers"));
  auto waited = std::async(std::launch::async, [&] { return client.wait_for_peers(3); });
  const Node newcomer = join(nodes[0]);
  EXPECT_EQ(waited.get()->size(), 3);
}

TEST_F(Calls, StoppingLeavesNoCallThreadOrSocket) {
  const auto count = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  const auto threads = count("/proc/self/task");
  const auto descriptors = count("/proc/self/fd");
  {
    auto pair = swarm_of(2);
    Endpoint serving(pair[0]);
    Endpoint calling(pair[1]);
    add_waiter(serving);
    add_test_handlers(serving);
    Stream stream = calling.open_stream(pair[0].peer_id(), "values").value();
    auto reply = std::async(std::launch::async, [&] {
      return calling.call(pair[0].peer_id(), "wait", 1, {.timeout = 1h});
    });
    ASSERT_TRUE(eventually([&] { return waiting == 1; }));
    pair[1].stop();
    EXPECT_TRUE(fails(reply.get(), ErrorCode::cancelled, "the node has stopped"));
    EXPECT_TRUE(fails(stream.receive(), ErrorCode::cancelled));
    EXPECT_TRUE(eventually([&] { return waiting == 0; }));
    pair.clear();
  }
  EXPECT_LE(count("/proc/self/fd"), descriptors);
  EXPECT_TRUE(eventually([&] { return count("/proc/self/task") <= threads; }));
}

}  // namespace
}  // namespace hivekad::test
