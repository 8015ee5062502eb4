// Events in the simulator, under loss, partitions and kills.

#include <map>
#include <vector>

#include "coordination/events/inbox.hpp"
#include "coordination/events/sender.hpp"
#include "coordination/events/subscriptions.hpp"
#include "coordination/world.hpp"

namespace hivekad::sim {
namespace {

using coordination::Inbox;
using coordination::Packed;
using coordination::Sender;
using test::fails;

const WaitOptions kLongWait{15min};
const std::string kTopic = "steps";

/// It checks that each sender's numbers come in order and once, with every gap announced.
struct Subscriber {
  Subscriber(World& world, const EventsOptions& options)
      : node(world.add_client()),
        transport(world.transport_on(node)),
        subscriptions(*transport, options),
        inbox(std::make_shared<Inbox>(transport, std::bind_front(&Subscriber::take, this))) {
    const std::string name = coordination::events_handler(options.job);
    transport->serve(name, std::bind_front(&Inbox::accept, inbox)).value();
    world.act(*transport, [this](Transport& /*self*/) -> Task<Result<>> {
      // A lost message can fail a store.
      while (true) {
        auto adding = subscriptions.add(kTopic, kLongWait);
        Result<> added = co_await adding;
        if (added) co_return added;
      }
    });
  }
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  ~Subscriber() { transport->kill(); }

  void take(const Inbox::Arrived& arrived) {
    std::uint64_t& number = next[arrived.sender];
    number += arrived.missed;
    missed += arrived.missed;
    for (const auto& event : arrived.events) {
      EXPECT_EQ(Value::from_msgpack(event.payload).value(), Value(number++));
    }
    inbox->release(arrived.bytes);
  }

  Node& node;
  std::shared_ptr<SimulatedTransport> transport;
  coordination::Subscriptions subscriptions;
  std::shared_ptr<Inbox> inbox;
  std::map<PeerId, std::uint64_t> next;
  std::uint64_t missed = 0;
};

/// Waits for the subscribers, emits the numbers from 0 up, and flushes.
struct Publisher {
  Publisher(World& world, const EventsOptions& options, std::size_t subscribers, int events)
      : transport(world.transport_on(world.add_client())),
        sender(std::make_shared<Sender>(transport, options)) {
    world.act(*transport, [this, subscribers, events](Transport& self) -> Task<Result<>> {
      auto waiting = sender->wait_for_subscribers(kTopic, subscribers, kLongWait);
      (co_await waiting).value();
      for (; emitted < events; ++emitted) {
        (co_await dawdle(self, 400ms)).value();
        auto emitting = sender->emit(
            std::make_shared<Packed>(Packed{kTopic, Value(emitted).to_msgpack()}), kLongWait);
        (co_await emitting).value();
      }
      flushed = co_await sender->flush(kLongWait);
      co_return Result<>();
    });
  }

  std::shared_ptr<SimulatedTransport> transport;
  std::shared_ptr<Sender> sender;
  int emitted = 0;
  Result<> flushed = call_cancelled();
};

const Id kTopicKey = coordination::topic_key("", kTopic);

/// Cuts the subscriber off for that long, once the publisher is under way.
void cut_off(World& world, const Publisher& publisher, Subscriber& subscriber, Duration length) {
  ASSERT_TRUE(world.swarm.run_until([&] { return publisher.emitted > 10; }, 5min));
  subscriber.node.side = 1;
  world.swarm.after(length, [&node = subscriber.node] { node.side = 0; });
}

TEST(SimulatedEvents, ArriveInOrderAndOnceThroughLossChurnAndAnOutage) {
  constexpr int kEvents = 300;
  for (std::uint64_t seed = 0; seed < seeds(8); ++seed) {
    World world(seed, 0.1);
    Subscriber steady(world, {});
    Subscriber shaky(world, {});
    const Publisher first(world, {}, 2, kEvents);
    const Publisher second(world, {}, 2, kEvents);
    ASSERT_TRUE(world.swarm.run_until([&] { return second.emitted > 0; }, 5min));
    // Some outages outlast the subscription's lease.
    cut_off(world, first, shaky, 1s * world.swarm.below(90));
    ASSERT_TRUE(world.finish(kTopicKey));
    for (Subscriber* subscriber : {&steady, &shaky}) {
      EXPECT_EQ(subscriber->missed, 0);
      for (const Publisher* publisher : {&first, &second}) {
        EXPECT_TRUE(test::succeeds(publisher->flushed));
        EXPECT_EQ(subscriber->next[publisher->transport->self()], kEvents);
      }
    }
  }
}

TEST(SimulatedEvents, ASubscriberIsToldHowManyAFullBufferDropped) {
  constexpr int kEvents = 200;
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    World world(seed);
    Subscriber subscriber(world, {});
    const Publisher publisher(world, {.max_buffer_bytes = 2000}, 1, kEvents);
    cut_off(world, publisher, subscriber, 20s);
    ASSERT_TRUE(world.finish(kTopicKey));
    EXPECT_GT(subscriber.missed, 0);
    EXPECT_EQ(subscriber.next[publisher.transport->self()], kEvents);
  }
}

TEST(SimulatedEvents, AKilledSubscriberIsGivenUpAndHoldsNobodyBack) {
  constexpr int kEvents = 100;
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    World world(seed);
    Subscriber alive(world, {});
    Subscriber doomed(world, {});
    const Publisher publisher(world, {.patience = 2min}, 2, kEvents);
    ASSERT_TRUE(world.swarm.run_until([&] { return publisher.emitted > 10; }, 5min));
    doomed.transport->kill();
    doomed.node.freeze();
    ASSERT_TRUE(world.finish(kTopicKey));
    EXPECT_TRUE(fails(publisher.flushed, ErrorCode::unreachable, doomed.node.peer.to_string()));
    EXPECT_EQ(alive.next[publisher.transport->self()], kEvents);
  }
}

class AnInbox : public testing::Test {
 protected:
  Result<Value> reply_to(const Value& request) {
    Result<Value> reply = call_cancelled();
    service::when_done(inbox_->accept({}, request), [&](const auto& outcome) { reply = outcome; });
    return reply;
  }

  Result<Value> accept(int acknowledged, int first, std::size_t count, std::size_t size = 1) {
    const List run{"t", List(count, size), Bytes(std::string(count * size, '\x01'))};
    return reply_to(List{7, acknowledged, first, List(1, run)});
  }

  World world_{1};
  std::vector<Inbox::Arrived> taken_;
  std::shared_ptr<Inbox> inbox_ =
      std::make_shared<Inbox>(world_.transport_on(world_.add_client()),
                              [this](Inbox::Arrived batch) { taken_.push_back(std::move(batch)); });
};

TEST_F(AnInbox, TakesARepeatedBatchOnce) {
  EXPECT_EQ(accept(0, 0, 2).value(), Value(2));
  EXPECT_EQ(accept(0, 0, 3).value(), Value(3));
  EXPECT_EQ(accept(0, 1, 1).value(), Value(3));
  EXPECT_EQ(accept(2, 10, 1).value(), Value(11));
  List counts_and_gaps;
  for (const auto& batch : taken_)
    counts_and_gaps.emplace_back(Tuple{batch.events.size(), batch.missed});
  EXPECT_EQ(counts_and_gaps, (List{Tuple{2, 0}, Tuple{1, 0}, Tuple{1, 7}}));
}

TEST_F(AnInbox, RefusesAMalformedBatchWhole) {
  const auto refuses = [&](const Value& run) {
    const List sound{"t", List{1}, Bytes("a")};
    return fails(reply_to(List{7, 0, 0, List{sound, run}}), ErrorCode::handler_failed, "malformed");
  };
  EXPECT_TRUE(refuses(1));
  EXPECT_TRUE(refuses(List{"t", List{1, 2}, Bytes("ab")}));
  EXPECT_TRUE(refuses(List{"t", List{1}, Bytes("ab")}));
  EXPECT_TRUE(refuses(List{"t", List{-1, 3}, Bytes("ab")}));
  EXPECT_TRUE(refuses(List{"t", List{"2"}, Bytes("ab")}));
  EXPECT_TRUE(fails(accept(-1, 0, 1), ErrorCode::handler_failed, "malformed"));
  EXPECT_TRUE(fails(accept(0, 0, 10'000, 0), ErrorCode::handler_failed, "malformed"));
  EXPECT_TRUE(fails(reply_to("text"), ErrorCode::handler_failed, "no batch"));
  EXPECT_TRUE(taken_.empty());
}

}  // namespace
}  // namespace hivekad::sim
