// The service of docs/architecture.md, on both transports.

#include "../../docs/examples/service.hpp"
#include "coordination/world.hpp"
#include "node/swarm.hpp"
#include "service/node_transport.hpp"

namespace hivekad::test {
namespace {

TEST(ExampleService, RunsOnRealNodes) {
  auto nodes = swarm_of(2);
  service::NodeTransport server(nodes[0]);
  service::NodeTransport client(nodes[1]);
  ASSERT_TRUE(succeeds(example::serve_greetings(server)));
  const auto greet = [&](const Value& name) {
    return client.wait_for<Value>(
        {}, [&](const WaitOptions&) { return example::greet(client, server.self(), name); });
  };
  EXPECT_EQ(greet("you").value(), Value("hello, you"));
  EXPECT_TRUE(fails(greet(7), ErrorCode::refused, "must be text"));
}

TEST(ExampleService, RunsInTheSimulator) {
  sim::World world(1, 0);
  sim::Node& far = world.add_client();
  const auto server = world.transport_on(far);
  ASSERT_TRUE(succeeds(example::serve_greetings(*server)));
  const Value name = "you";
  world.act([&](service::Transport& client) -> service::Task<Result<>> {
    const auto reply = co_await example::greet(client, far.peer, name);
    EXPECT_EQ(reply.value(), Value("hello, you"));
    far.side = 1;
    const auto lost = co_await example::greet(client, far.peer, name);
    EXPECT_TRUE(fails(lost, ErrorCode::timed_out));
    co_return Result<>();
  });
  EXPECT_TRUE(world.finish({}));
}

}  // namespace
}  // namespace hivekad::test
