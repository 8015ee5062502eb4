// Every call ends when its stop token says so.

#include <future>
#include <latch>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

/// A node whose only peer is stuck in a callback, so that no call of its own can end.
class Cancelling : public testing::Test {
 protected:
  Cancelling() {
    const auto keep = [this](const Caller&, Stream& stream) { kept_.push_back(std::move(stream)); };
    server_.add_async_stream_handler("silent", keep).value();
  }
  ~Cancelling() override {
    unfreeze();
    server_.close();
  }

  void freeze_peer() {
    is_frozen_ = true;
    peer_.post([this] {
      frozen_.count_down();
      thaw_.wait();
    });
    frozen_.wait();
  }
  void unfreeze() {
    if (std::exchange(is_frozen_, false)) thaw_.count_down();
  }

  /// `start(stop, done)` begins a call. Gives its outcome after a stop that comes while it waits.
  template <class T>
  T stopped(const std::function<void(std::stop_token, Callback<T>)>& start) {
    std::stop_source source;
    const auto outcome = std::make_shared<std::promise<T>>();
    start(source.get_token(), [outcome](T result) { outcome->set_value(std::move(result)); });
    node_.block_on([](const auto& done) { done(); }).value();
    source.request_stop();
    return outcome->get_future().get();
  }

  std::latch frozen_{1};
  std::latch thaw_{1};
  bool is_frozen_ = false;
  std::vector<Stream> kept_;
  Node peer_ = Node::start().value();
  Node node_ = join(peer_, {.listen = {}, .request_timeout = 1h});
  Endpoint server_{peer_};
  Endpoint client_{node_};
};

constexpr ErrorCode kCancelled = ErrorCode::cancelled;

TEST_F(Cancelling, EndsStoresAndReads) {
  Lease lease = node_.keep_alive("leased", 1, {.ttl = 1h}).value();
  freeze_peer();
  const auto expect_store = [&](const auto& start) {
    EXPECT_TRUE(fails(stopped<StoreResult>(start), kCancelled));
  };
  expect_store(
      [&](const auto& stop, auto done) { node_.async_store("k", 1, {.stop = stop}, done); });
  expect_store([&](const auto& stop, auto done) {
    node_.async_store("k", 1, {.replace = true, .stop = stop}, done);
  });
  expect_store([&](const auto& stop, auto done) { node_.async_remove("k", {.stop = stop}, done); });
  expect_store([&](const auto& stop, auto done) { lease.async_update(2, {.stop = stop}, done); });
  const auto many = stopped<std::vector<StoreResult>>([&](const auto& stop, auto done) {
    node_.async_store_many({{"a", 1}, {"b", 2}}, {.stop = stop}, done);
  });
  EXPECT_TRUE(fails(many.at(1), kCancelled));
  EXPECT_TRUE(fails(stopped<GetResult>([&](const auto& stop, auto done) {
                      node_.async_get("k", {.stop = stop}, done);
                    }),
                    kCancelled));
  EXPECT_TRUE(fails(stopped<Result<std::vector<Holder>>>([&](const auto& stop, auto done) {
                      node_.async_holders("k", {.stop = stop}, done);
                    }),
                    kCancelled));
  EXPECT_TRUE(fails(stopped<Result<Lease>>([&](const auto& stop, auto done) {
                      node_.async_keep_alive("l", 1, {.stop = stop}, done);
                    }),
                    kCancelled));
  EXPECT_TRUE(fails(stopped<Result<PingReply>>([&](const auto& stop, auto done) {
                      Inspector(node_).async_ping(peer_.peer_id(), {.stop = stop}, done);
                    }),
                    kCancelled));
  EXPECT_TRUE(fails(stopped<Result<>>([&](const auto& stop, auto done) {
                      node_.async_sleep({.stop = stop}, done);
                    }),
                    kCancelled));
  unfreeze();
}

TEST_F(Cancelling, EndsAJoin) {
  const auto addresses = peer_.addresses();
  freeze_peer();
  Node late = Node::start({.initial_peers = addresses, .wait_for_join = false}).value();
  EXPECT_TRUE(fails(stopped<Result<>>([&](const auto& stop, auto done) {
                      late.async_join({.stop = stop}, done);
                    }),
                    kCancelled));
}

TEST_F(Cancelling, BeforeTheCallSendsNothing) {
  std::stop_source source;
  source.request_stop();
  EXPECT_TRUE(fails(node_.store("k", 1, {.stop = source.get_token()}), kCancelled));
  EXPECT_TRUE(fails(node_.get("k", {.latest = true}), ErrorCode::not_found));
}

TEST_F(Cancelling, AReceiveLosesNothingAndASendResetsItsStream) {
  Stream stream = client_.open_stream(peer_.peer_id(), "silent").value();
  EXPECT_TRUE(fails(stopped<Result<Value>>([&](const auto& stop, auto done) {
                      stream.async_receive({.stop = stop}, done);
                    }),
                    kCancelled));
  peer_.post([this] { kept_.at(0).async_send("late", {}, {}); });
  EXPECT_EQ(stream.receive().value(), Value("late"));

  EXPECT_TRUE(fails(stopped<Result<>>([&](const auto& stop, auto done) {
                      stream.async_write(std::string(64 << 20, 'x'), {.stop = stop}, done);
                    }),
                    kCancelled));
  EXPECT_TRUE(fails(stream.write("more"), kCancelled));
}

}  // namespace
}  // namespace hivekad::test
