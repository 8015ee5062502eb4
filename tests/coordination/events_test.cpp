#include <future>
#include <latch>
#include <mutex>
#include <stdexcept>
#include <thread>

#include <boost/asio/io_context.hpp>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

class Log {
 public:
  Events::Handler handler() {
    return [this](const Event& event) {
      const std::lock_guard lock(mutex_);
      events_.push_back(event);
    };
  }

  std::vector<Event> events() {
    const std::lock_guard lock(mutex_);
    return events_;
  }

  /// The payloads, once there are that many.
  List await(std::size_t count) {
    EXPECT_TRUE(eventually([&] {
      const std::lock_guard lock(mutex_);
      return events_.size() >= count;
    }));
    List payloads;
    for (const Event& event : events()) payloads.push_back(event.payload);
    return payloads;
  }

 private:
  std::mutex mutex_;
  std::vector<Event> events_;
};

class EventStreams : public testing::Test {
 protected:
  Events events_on(std::size_t node, const EventsOptions& options = {}) {
    return Events::start(nodes_[node], options).value();
  }

  std::vector<Node> nodes_ = swarm_of(3);
  Log first_;
  Log second_;
};

TEST_F(EventStreams, ReachEverySubscriberInOrderAndOnce) {
  Events sender = events_on(0);
  Events receiver = events_on(1);
  Events stranger = events_on(1, {.job = "another"});
  EXPECT_EQ(sender.emit("steps", "to nobody").value(), 0);
  ASSERT_TRUE(succeeds(sender.on("steps", first_.handler())));
  ASSERT_TRUE(succeeds(receiver.on("steps", second_.handler())));
  ASSERT_TRUE(succeeds(stranger.on("steps", [](const Event& /*event*/) { ADD_FAILURE(); })));
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("steps", 2, kPatiently)));
  List sent;
  for (int step = 0; step < 2000; ++step) {
    EXPECT_EQ(sender.emit("steps", sent.emplace_back(Tuple{step})).value(), 2);
  }
  EXPECT_TRUE(succeeds(sender.flush(kPatiently)));
  EXPECT_EQ(first_.await(2000), sent);
  EXPECT_EQ(second_.await(2000), sent);
  EXPECT_EQ(second_.events()[0].sender, nodes_[0].peer_id());
  EXPECT_TRUE(
      fails(sender.wait_for_subscribers("steps", 3, {10ms}), ErrorCode::timed_out, "with 2 of 3"));
}

TEST_F(EventStreams, ThreadsBeginNewTopicsWhileOthersFlow) {
  constexpr int kTopics = 200;
  Events sender = events_on(0);
  Events receiver = events_on(1);
  ASSERT_TRUE(succeeds(receiver.on("steps", first_.handler())));
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("steps", 1, kPatiently)));
  const auto emit_all = [&] {
    for (int topic = 0; topic < kTopics; ++topic) {
      EXPECT_EQ(sender.emit("steps", topic).value(), 1);
      EXPECT_EQ(sender.emit(std::to_string(topic), topic, {kPatience}).value(), 0);
    }
  };
  auto other = std::async(std::launch::async, emit_all);
  emit_all();
  other.get();
  EXPECT_EQ(std::ssize(first_.await(2 * std::size_t{kTopics})), 2 * kTopics);
}

TEST_F(EventStreams, OnceRunsOnceOffEndsTheSubscriptionAndAThrowHarmsNobody) {
  Log failures;
  const auto on_error = [log = failures.handler()](const Event& /*event*/, const Error& error) {
    log({.payload = error.message});
  };
  Events sender = events_on(0);
  Events receiver = events_on(1, {.on_handler_error = on_error});
  const auto thrower =
      *receiver.on("t", [](const Event& /*event*/) { throw std::runtime_error("boom"); });
  const auto once = *receiver.once("t", first_.handler());
  const auto always = *receiver.on("t", second_.handler());
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("t", 1, kPatiently)));
  for (const int payload : {1, 2}) ASSERT_TRUE(succeeds(sender.emit("t", payload)));
  EXPECT_EQ(second_.await(2), (List{1, 2}));
  EXPECT_EQ(first_.await(1), List{1});
  EXPECT_EQ(failures.await(2), (List{"boom", "boom"}));

  EXPECT_FALSE(receiver.off(once));
  EXPECT_TRUE(receiver.off(thrower));
  EXPECT_TRUE(receiver.off(always));
  EXPECT_TRUE(eventually([&] { return *sender.emit("t", 3) == 0; }));
  EXPECT_EQ(second_.events().size(), 2);
}

TEST_F(EventStreams, HandlersRunInsideAroundHandlersOrWithoutItIfItFails) {
  enum class Manner { calls, skips, throws };
  std::atomic<Manner> manner = Manner::calls;
  bool is_inside = false;
  const auto around = [&](const std::function<void()>& handle) {
    if (manner == Manner::throws) throw std::runtime_error("no lock");
    if (manner == Manner::skips) return;
    is_inside = true;
    handle();
    is_inside = false;
  };
  Events sender = events_on(0);
  Events receiver = events_on(1, {.around_handlers = around});
  const auto note = [&](const Event& event) {
    first_.handler()({.payload = Tuple{event.payload, is_inside}});
  };
  ASSERT_TRUE(succeeds(receiver.on("t", note)));
  ASSERT_TRUE(succeeds(receiver.once("rare", note)));
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("t", 1, kPatiently)));
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("rare", 1, kPatiently)));
  List expected;
  for (const Manner next : {Manner::calls, Manner::skips, Manner::throws}) {
    manner = next;
    // In one turn, so that all but the first travel together.
    nodes_[0].run([&] {
      for (int step = 0; step < 100; ++step) {
        EXPECT_EQ(sender.emit(expected.size() == 50 ? "rare" : "t", step).value(), 1);
        expected.emplace_back(Tuple{step, next == Manner::calls});
      }
    });
    EXPECT_EQ(first_.await(expected.size()), expected);
  }
  EXPECT_TRUE(eventually([&] { return *sender.emit("rare", 0) == 0; }));
}

TEST_F(EventStreams, APayloadIsRefusedUnlessItCanBeReadBack) {
  Events events = events_on(0);
  ASSERT_TRUE(succeeds(events.on("t", first_.handler())));
  ASSERT_TRUE(succeeds(events.wait_for_subscribers("t", 1, kPatiently)));
  Value deepest = 1;
  for (std::size_t depth = 0; depth < Value::kMaxDepth; ++depth) deepest = List(1, deepest);
  const Value false_tuple = Extension{0x40, Bytes("\x01")};
  for (const Value& payload :
       List{List(1, deepest), Map{{"\xff", 1}}, Map{{1, Tuple{"\xff"}}}, List{1, false_tuple}}) {
    EXPECT_TRUE(fails(events.emit("t", payload), ErrorCode::invalid_argument, "read back"));
  }
  const List sound{deepest, Extension{5, Bytes("x")}, "\u00e9", Bytes(std::string(3 << 20, 'x'))};
  for (const Value& payload : sound) EXPECT_TRUE(succeeds(events.emit("t", payload)));
  EXPECT_EQ(first_.await(sound.size()), sound);
}

TEST_F(EventStreams, ASubscriberThatStopsReadingSlowsNobodyAndIsToldWhatItMissed) {
  constexpr std::size_t kEvents = 60;
  std::promise<void> release;
  Events sender = events_on(0, {.max_buffer_bytes = 4 << 20});
  Events stuck = events_on(1);
  Events quick = events_on(2);
  std::atomic<std::size_t> taken = 0;
  ASSERT_TRUE(
      succeeds(stuck.on("t", [&, released = release.get_future().share()](const Event& event) {
        released.wait();
        first_.handler()({.payload = event.payload.as<Tuple>()[0], .missed = event.missed});
      })));
  ASSERT_TRUE(
      succeeds(quick.on("t", [&](const Event& event) { taken += 1 + 1000 * event.missed; })));
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("t", 2, kPatiently)));
  for (std::size_t i = 0; i < kEvents; ++i) {
    EXPECT_TRUE(succeeds(sender.emit("t", Tuple{i, Bytes(std::string(500'000, 'x'))})));
    EXPECT_TRUE(eventually([&] { return taken == i + 1; }));
  }
  EXPECT_TRUE(fails(sender.flush({10ms}), ErrorCode::timed_out,
                    "8 for " + nodes_[1].peer_id().to_string()));

  release.set_value();
  EXPECT_TRUE(succeeds(sender.flush(kPatiently)));
  ASSERT_TRUE(eventually([&] { return first_.await(1).back() == Value(kEvents - 1); }));
  std::size_t next = 0;
  for (const Event& event : first_.events()) {
    EXPECT_EQ(event.payload, Value(next + event.missed));
    next += event.missed + 1;
  }
  EXPECT_LT(first_.events().size(), kEvents / 2);
}

TEST_F(EventStreams, ASubscriberThatIsGoneIsGivenUpAndFlushSaysSo) {
  Events sender = events_on(0, {.patience = 1ms});
  Events receiver = events_on(1, {.ttl = 1s});
  ASSERT_TRUE(succeeds(receiver.on("t", first_.handler())));
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("t", 1, kPatiently)));
  nodes_[1].stop();
  // None, if this thread was held up for the whole of the lease.
  if (*sender.emit("t", 1) == 1) {
    EXPECT_TRUE(fails(sender.flush(kPatiently), ErrorCode::unreachable, "gave up on 1 events"));
  }
  EXPECT_EQ(*sender.emit("t", 2), 0);
  EXPECT_TRUE(succeeds(sender.flush()));
}

TEST_F(EventStreams, RefuseWhatCannotWork) {
  Events events = events_on(0, {.max_buffer_bytes = 100});
  EXPECT_TRUE(fails(Events::start(nodes_[0]), ErrorCode::invalid_argument, "already"));
  EXPECT_TRUE(fails(events.emit("", 1), ErrorCode::invalid_argument, "needs a name"));
  EXPECT_TRUE(fails(events.on("", first_.handler()), ErrorCode::invalid_argument, "needs a name"));
  EXPECT_TRUE(
      fails(events.emit("t", std::string(200, 'x')), ErrorCode::refused, "max_buffer_bytes, 100"));
  Node client = client_of(nodes_[0]);
  EXPECT_TRUE(fails(Events::start(client)->on("t", first_.handler()), ErrorCode::invalid_argument,
                    "not listening"));

  auto waiting = std::async(std::launch::async,
                            [&] { return events.wait_for_subscribers("t", 1, kPatiently); });
  events.close();
  EXPECT_TRUE(fails(waiting.get(), ErrorCode::cancelled));
  EXPECT_TRUE(fails(events.on("t", first_.handler()), ErrorCode::cancelled));
}

TEST_F(EventStreams, AsynchronousEmitsKeepTheirOrderAcrossNewTopics) {
  Events sender = events_on(0);
  Events receiver = events_on(1);
  for (const char* topic : {"a", "b", "c"})
    ASSERT_TRUE(succeeds(receiver.on(topic, first_.handler())));
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("a", 1, kPatiently)));
  List sent;
  for (int step = 0; step < 3000; ++step) {
    sender.async_emit(std::string(1, "bac"[step % 3]), sent.emplace_back(step), {}, {});
  }
  EXPECT_TRUE(succeeds(sender.flush(kPatiently)));
  EXPECT_EQ(first_.await(sent.size()), sent);
}

TEST_F(EventStreams, ACallbackMayEmitOnATopicThatIsKnown) {
  Events sender = events_on(0);
  Events receiver = events_on(1);
  ASSERT_TRUE(succeeds(receiver.on("known", first_.handler())));
  ASSERT_TRUE(succeeds(sender.wait_for_subscribers("known", 1, kPatiently)));
  std::latch has_run(1);
  nodes_[0].post([&] {
    EXPECT_EQ(sender.emit("known", 1).value(), 1);
    EXPECT_TRUE(fails(sender.emit("new", 2), ErrorCode::would_deadlock));
    has_run.count_down();
  });
  has_run.wait();
  EXPECT_EQ(first_.await(1), List{1});
}

TEST(EventsOnAContext, EmitSendAndCloseReturnOnceTheContextHasStopped) {
  boost::asio::io_context context;
  Node other = Node::start().value();
  Node node = Node::start({.initial_peers = other.addresses(), .io_context = &context}).value();
  Endpoint server(other);
  Endpoint client(node);
  const auto drain = [](const Caller&, Stream& stream) { stream.receive().value(); };
  ASSERT_TRUE(succeeds(server.add_stream_handler("drain", drain)));
  Events events = Events::start(node).value();

  std::jthread runner([&] { context.run(); });
  EXPECT_TRUE(succeeds(node.join()));
  EXPECT_TRUE(succeeds(events.emit("t", 1)));
  auto stream = client.open_stream(other.peer_id(), "drain");
  context.stop();
  runner.join();

  EXPECT_TRUE(succeeds(stream.value().send("late")));
  EXPECT_EQ(events.emit("t", 2).value(), 0);
  events.close();
}

TEST_F(EventStreams, OutliveTheirNode) {
  Events events = events_on(0);
  ASSERT_TRUE(succeeds(events.on("t", first_.handler())));
  nodes_.clear();
  EXPECT_TRUE(fails(events.emit("t", 1), ErrorCode::cancelled, "the node has stopped"));
  EXPECT_TRUE(fails(events.on("u", first_.handler()), ErrorCode::cancelled));
}

}  // namespace
}  // namespace hivekad::test
