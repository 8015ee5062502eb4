#include <atomic>
#include <future>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <gtest/gtest.h>

#include "net/harness.hpp"
#include "support/survivable_bugs.hpp"

namespace hivekad::net {
namespace {

using namespace std::chrono_literals;

TEST(Loop, RunsTasksInOrderAndSurvivesExceptions) {
  const test::SurvivableBugs survivable;
  boost::asio::io_context context;
  std::string story;
  Loop loop(context, {[&](LogLevel, std::string_view line) { story += line; }, LogLevel::info});
  Deferred once(loop, [&] { story += "once "; });
  loop.post([&] {
    once.schedule();
    once.schedule();
    Deferred(loop, [&] { story += "never "; }).schedule();
    loop.defer([] { throw std::runtime_error("boom"); });
    story += "first ";
  });
  loop.post([&] { story += "second "; });
  context.run();
  EXPECT_EQ(story, "first second once internal error, please report it: boom");
  EXPECT_THROW(loop.run([] { throw std::runtime_error("mine"); }), std::runtime_error);
  loop.guard([] { throw std::runtime_error("a user's"); });
  EXPECT_TRUE(story.ends_with("a callback threw: a user's"));
  EXPECT_EQ(loop.bugs(), 1);
}

TEST(LoopDeathTest, ABugOfOursFailsTheTestInWhichItHappens) {
  boost::asio::io_context context;
  Loop loop(context);
  loop.post([] { throw std::runtime_error("boom"); });
  EXPECT_DEATH(context.run(), "internal error: boom");
  EXPECT_DEATH(loop.defer([] {}), "loop.cpp:[0-9]+: in_turn.. does not hold");
}

TEST(Loop, TimersFireInOrderAndNeverAfterCancelOrDestruction) {
  boost::asio::io_context context;
  Loop loop(context);
  std::string story;
  Timer first(loop);
  Timer cancelled(loop);
  Timer far(loop);
  auto last = std::make_unique<Timer>(loop);
  loop.run([&] { far.start(Duration::max(), [&] { story += "far "; }); });
  loop.run([&] {
    const auto now = Clock::now();
    last->start_at(now + 3ms, [&] {
      last.reset();
      far.cancel();
      story += "last";
    });
    cancelled.start_at(now + 2ms, [&] { story += "cancelled "; });
    first.start_at(now + 1ms, [&] {
      cancelled.cancel();
      story += "first ";
    });
    Timer(loop).start(0s, [&] { story += "destroyed "; });
  });
  context.run();
  EXPECT_EQ(story, "first last");
}

TEST(Loop, KnowsWhichThreadsMustNotWait) {
  boost::asio::io_context context;
  Loop loop(context);
  std::vector<bool> answers{loop.would_deadlock()};
  loop.run([&] { answers.push_back(loop.would_deadlock()); });
  boost::asio::post(context, [&] { answers.push_back(loop.would_deadlock()); });
  context.run();
  EXPECT_EQ(answers, (std::vector{false, true, true}));
}

TEST(Loop, MayBeDestroyedByItsOwnTask) {
  auto loop = std::make_unique<Loop>();
  const auto done = std::make_shared<std::promise<void>>();
  loop->run([&] {
    loop->post([&loop, done] {
      loop.reset();
      done->set_value();
    });
  });
  done->get_future().wait();
  EXPECT_EQ(loop, nullptr);
}

TEST(Loop, LeavesOnlyHarmlessHandlersInAContextThatNeverRuns) {
  boost::asio::io_context context;
  const auto token = std::make_shared<int>();
  Result<PeerId> outcome = PeerId();
  {
    Loop loop(context);
    std::optional<Host> host;
    loop.run([&] {
      host.emplace(loop, PrivateKey::generate());
      host->connect(*host->listen(*Multiaddr::parse("127.0.0.1:0")),
                    [&](Result<PeerId> result) { outcome = std::move(result); });
    });
    loop.post([token] {});
  }
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(outcome.error().code, ErrorCode::cancelled);
}

TEST(Loop, ManyHostsShareAContextWithSeveralThreads) {
  constexpr int kHosts = 8;
  boost::asio::io_context context;
  std::vector<std::unique_ptr<Loop>> loops;
  std::vector<std::unique_ptr<Host>> hosts;
  std::vector<Multiaddr> addresses;
  std::atomic<int> connected = 0;
  for (int i = 0; i < kHosts; ++i) {
    Loop& loop = *loops.emplace_back(std::make_unique<Loop>(context));
    loop.run([&] {
      Host& host = *hosts.emplace_back(std::make_unique<Host>(loop, PrivateKey::generate()));
      for (const Multiaddr& address : addresses) {
        host.connect(address, [&](const Result<PeerId>& id) { connected += id ? 1 : 0; });
      }
      addresses.push_back(*host.listen(*Multiaddr::parse("127.0.0.1:0")));
    });
  }
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) thread = std::jthread([&] { context.run(); });
  test::wait_until(*loops[0], [&] { return connected == kHosts * (kHosts - 1) / 2; });
  hosts.clear();
  threads.clear();  // they end only if no socket or timer is left
  EXPECT_TRUE(context.stopped());
}

}  // namespace
}  // namespace hivekad::net
