// Handlers and streams that take no thread, and where callbacks run.

#include <atomic>
#include <future>
#include <latch>
#include <list>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

class Asynchronous : public testing::Test {
 protected:
  std::vector<Node> nodes_ = swarm_of(2);
  Endpoint server_{nodes_[0], {.max_waiting_calls = 8}};
  Endpoint client_{nodes_[1]};
  const PeerId peer_ = nodes_[0].peer_id();
};

/// Sends back each value, until the stream ends.
void echo(const std::shared_ptr<Stream>& stream) {
  stream->async_receive({}, [stream](const Result<Value>& value) {
    if (!value) return;
    if (*value == Value("boom")) return stream->fail("boom");
    stream->async_send(*value, {}, {});
    echo(stream);
  });
}

void serve_echo(Endpoint& endpoint) {
  const auto handler = [](const Caller& /*caller*/, Stream& stream) {
    echo(std::make_shared<Stream>(std::move(stream)));
  };
  endpoint.add_async_stream_handler("echo", handler).value();
}

TEST_F(Asynchronous, AThousandStreamsTakeNoThreads) {
  constexpr int kStreams = 1000;
  serve_echo(server_);
  const std::size_t threads = thread_count();
  std::list<Stream> streams;
  std::atomic<int> echoed = 0;
  for (int number = 0; number < kStreams; ++number) {
    client_.async_open_stream(peer_, "echo", {}, [&, number](Result<Stream> opened) {
      Stream& stream = streams.emplace_back(std::move(opened).value());
      stream.async_send(number, {}, {});
      stream.async_receive({}, [&, number](const Result<Value>& reply) {
        EXPECT_EQ(reply.value(), Value(number));
        ++echoed;
      });
    });
  }
  ASSERT_TRUE(eventually([&] { return echoed == kStreams; }));
  EXPECT_EQ(thread_count(), threads);
}

TEST_F(Asynchronous, SendsKeepTheirOrderBehindOneThatIsStuckAndAnErrorEndsTheStream) {
  serve_echo(server_);
  Stream stream = client_.open_stream(peer_, "echo").value();
  const Value large = Bytes(std::string(20 << 20, 'x'));
  stream.async_send(large, {}, {});
  for (int number = 0; number < 20'000; ++number) stream.async_send(number, {}, {});
  stream.async_send("boom", {}, {});
  ASSERT_TRUE(stream.receive().value() == large);
  for (int number = 0; number < 20'000; ++number)
    ASSERT_EQ(stream.receive().value(), Value(number));
  EXPECT_TRUE(fails(stream.receive(), ErrorCode::handler_failed, "boom"));
}

TEST_F(Asynchronous, AHandlerRepliesLaterFromAnyThreadWithinABound) {
  std::mutex mutex;
  std::vector<Responder<Value>> responders;
  const auto keep = [&](const Caller&, const Value&, Responder<Value> respond) {
    const std::lock_guard lock(mutex);
    responders.push_back(std::move(respond));
  };
  ASSERT_TRUE(succeeds(server_.add_async_handler("later", keep)));
  std::vector<std::promise<Result<Value>>> replies(4);
  for (auto& reply : replies) {
    client_.async_call(peer_, "later", {}, {},
                       [&](const auto& outcome) { reply.set_value(outcome); });
  }
  EXPECT_TRUE(fails(client_.call(peer_, "later", {}), ErrorCode::refused, "max_waiting_calls"));
  std::unique_lock lock(mutex);
  auto taken = std::exchange(responders, {});
  lock.unlock();
  taken.at(1)("second");
  taken.at(1)("ignored");
  taken.at(0)(Error{ErrorCode::not_found, "no luck"});
  taken.at(2)(Error{ErrorCode::refused, "go away"});
  taken.clear();
  EXPECT_TRUE(fails(replies[0].get_future().get(), ErrorCode::handler_failed, "no luck"));
  EXPECT_EQ(replies[1].get_future().get().value(), Value("second"));
  EXPECT_TRUE(fails(replies[2].get_future().get(), ErrorCode::refused, "go away"));
  EXPECT_TRUE(fails(replies[3].get_future().get(), ErrorCode::handler_failed, "gave no reply"));
}

TEST_F(Asynchronous, HandlersMayThrowOrCloseTheirOwnEndpoint) {
  const auto closing = [&](const Caller&, const std::string& request, const auto& respond) {
    if (request.empty()) throw std::runtime_error("boom");
    respond(request + "!");
    server_.close();
  };
  ASSERT_TRUE(succeeds(server_.add_async_unary_handler("last", closing)));
  const auto failing = [](const Caller&, ItemStream& items) { items.fail("no items"); };
  ASSERT_TRUE(succeeds(server_.add_async_streaming_handler("items", failing)));
  EXPECT_TRUE(fails(client_.call_streaming(peer_, "items")->receive(), ErrorCode::handler_failed,
                    "no items"));
  EXPECT_TRUE(fails(client_.call_unary(peer_, "last", ""), ErrorCode::handler_failed, "boom"));
  EXPECT_EQ(client_.call_unary(peer_, "last", "bye").value(), "bye!");
  EXPECT_TRUE(fails(client_.call_unary(peer_, "last", "bye"), ErrorCode::unsupported));
}

TEST_F(Asynchronous, TensorsTravelAsFramesAndOtherFramesAreRefused) {
  const auto bounce = [](const Caller&, Stream& stream) {
    stream.send_tensors(stream.receive_tensors().value()).value();
    stream.send_frames({{"\x91\x01"}, {"abc"}}).value();
  };
  ASSERT_TRUE(succeeds(server_.add_stream_handler("bounce", bounce)));
  Stream stream = client_.open_stream(peer_, "bounce").value();
  Tensor matrix = Tensor::of<float>({2, 2}, {1, 2, 3, 4}).value();
  matrix.set_requires_grad(true);
  stream.async_send_tensors({matrix, Tensor::zeros({0, 3}, DType::int64).value()}, {}, {});
  std::promise<Result<std::vector<Tensor>>> received;
  stream.async_receive_tensors({}, [&](auto tensors) { received.set_value(std::move(tensors)); });
  const auto tensors = received.get_future().get().value();
  ASSERT_EQ(tensors.size(), 2);
  EXPECT_EQ(tensors[0].description(), matrix.description());
  EXPECT_EQ(tensors[0].bytes(), matrix.bytes());
  EXPECT_EQ(tensors[1].shape(), (Tensor::Shape{0, 3}));
  EXPECT_TRUE(fails(stream.receive_tensors(), ErrorCode::malformed, "hold no tensors"));
}

TEST_F(Asynchronous, AStreamThatACallbackClosesEndsCleanlyThoughItsEndpointClosesNext) {
  std::promise<Stream> accepted;
  const auto keep = [&](const Caller&, Stream& stream) { accepted.set_value(std::move(stream)); };
  ASSERT_TRUE(succeeds(server_.add_async_stream_handler("keep", keep)));
  Stream ours = client_.open_stream(peer_, "keep").value();
  Stream theirs = accepted.get_future().get();
  nodes_[1].post([&] {
    ours.async_send("last", {}, {});
    ours.close();
    client_.close();
  });
  EXPECT_EQ(theirs.receive().value(), Value("last"));
  EXPECT_TRUE(fails(theirs.receive(), ErrorCode::closed));
  nodes_[1].run([] {});
}

TEST_F(Asynchronous, NoOtherReceiveGetsBetweenTheHeadsAndTheBodiesOfFrames) {
  const auto send = [](const Caller&, Stream& stream) { stream.send_frames({{"body"}}).value(); };
  ASSERT_TRUE(succeeds(server_.add_stream_handler("frames", send)));
  Stream stream = client_.open_stream(peer_, "frames").value();
  std::string memory(4, ' ');
  FrameOptions options;
  options.host = [&](std::size_t /*size*/) {
    EXPECT_TRUE(fails(stream.read(1), ErrorCode::invalid_argument, "another receive"));
    return Buffer{memory, nullptr};
  };
  ASSERT_TRUE(succeeds(stream.receive_frames(options)));
  EXPECT_EQ(memory, "body");
}

TEST_F(Asynchronous, CloseWaitsForAHandlerEvenAfterAsyncClose) {
  std::latch is_inside(1);
  std::latch may_end(1);
  std::atomic<bool> has_ended = false;
  const auto slow = [&](const Caller&, const Value&) {
    is_inside.count_down();
    may_end.wait();
    for (int turn = 0; turn < 1000; ++turn) std::this_thread::yield();
    has_ended = true;
    return Value();
  };
  ASSERT_TRUE(succeeds(server_.add_handler("slow", slow)));
  client_.async_call(peer_, "slow", {}, {}, {});
  is_inside.wait();
  server_.async_close({});
  may_end.count_down();
  server_.close();
  EXPECT_TRUE(has_ended);
}

TEST(Callbacks, NeverRunOnTheThreadOfABlockingCall) {
  Node node = Node::start().value();
  Endpoint endpoint(node);
  std::atomic<int> ran = 0;
  const auto check = [&, main = std::this_thread::get_id()](auto&&...) {
    EXPECT_NE(std::this_thread::get_id(), main);
    ++ran;
  };
  ASSERT_TRUE(succeeds(endpoint.add_async_handler("self", check)));
  Watch watch = node.watch("k");
  ASSERT_TRUE(succeeds(watch.next()));
  for (int round = 1; round <= 200; ++round) {
    node.async_get("other", {}, check);
    watch.async_next({}, check);
    node.store("k", round).value();
    EXPECT_FALSE(endpoint.call(node.peer_id(), "self", {}));
    while (ran < 3 * round) std::this_thread::yield();
  }
}

TEST(Callbacks, OfTwoNodesMayAskEachOtherAtTheSameMoment) {
  auto nodes = swarm_of(2);
  std::latch both_inside(2);
  std::atomic<int> answered = 0;
  for (const int i : {0, 1}) {
    nodes[i].post([&, i] {
      both_inside.arrive_and_wait();
      answered += nodes[1 - i].status().healthy ? 1 : 0;
    });
  }
  EXPECT_TRUE(eventually([&] { return answered == 2; }));
}

TEST(SharedNodes, DoNotStopTheNodeAndMayOutliveIt) {
  std::optional<Node> owner = Node::start().value();
  Node shared = owner->share();
  EXPECT_TRUE(succeeds(owner->share().store("k", 1)));
  EXPECT_EQ(shared.get("k")->value, Value(1));
  owner.reset();
  EXPECT_THROW(shared.store("k", 2).value(), Exception);
}

}  // namespace
}  // namespace hivekad::test
