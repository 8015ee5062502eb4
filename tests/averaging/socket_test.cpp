// HivemindRound on pairs of sockets, which stand for the daemon's streams.

#include <future>

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <hivekad/hivemind_round.hpp>

#include "averaging/tensors.hpp"
#include "support/results.hpp"

namespace hivekad::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Role = HivemindRound::Role;
using Lines = Result<std::vector<std::string>>;

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

HivemindRound round_of(const Tensor& tensor, std::vector<AllReducePlan::Peer> peers,
                       std::size_t self) {
  return HivemindRound::create(
             {.inputs = {{tensor}}, .peers = std::move(peers), .self = self, .group_id = "id"})
      .value();
}

void connect_all(std::vector<HivemindRound>& rounds) {
  for (std::size_t sender = 0; sender < rounds.size(); ++sender) {
    for (const std::size_t reducer : rounds[sender].reducers()) {
      auto [near, far] = socket_pair();
      rounds[sender].add_stream(Role::reducer, reducer, std::move(near), "");
      rounds[reducer].add_stream(Role::sender, sender, std::move(far), "");
    }
  }
}

std::future<Lines> running(HivemindRound& round) {
  return std::async(std::launch::async, [&round] {
    Lines lines = round.run();
    round.deliver_replies();
    return lines;
  });
}

TEST(HivemindRound, AveragesMoreThanTheSocketsHold) {
  const std::vector tensors{noise(1'500'001, 1), noise(1'500'001, 2), noise(1'500'001, 3)};
  const Numbers mean = mean_of(tensors, {1, 1, 1});
  std::vector<HivemindRound> rounds;
  rounds.reserve(3);
  for (const Tensor& it : tensors) rounds.push_back(round_of(it, {{1}, {0}, {2}}, rounds.size()));
  std::array runs{running(rounds[0]), running(rounds[1]), running(rounds[2])};
  connect_all(rounds);
  for (auto& run : runs) EXPECT_THAT(run.get().value(), ElementsAre());
  for (const Tensor& tensor : tensors) EXPECT_TRUE(is_near(tensor, mean, 1e-6));
}

TEST(HivemindRound, EndsBeforeASlowClientHasTakenItsReplies) {
  const Tensor ours = tensor_of(Numbers(1 << 20, 1));
  const Tensor theirs = tensor_of(Numbers(1 << 20, 3));
  std::vector<HivemindRound> rounds;
  rounds.push_back(round_of(ours, {{1}, {0}}, 0));
  rounds.push_back(round_of(theirs, {{1}, {0}}, 1));
  connect_all(rounds);
  auto client = running(rounds[1]);
  EXPECT_TRUE(succeeds(rounds[0].run()));
  EXPECT_TRUE(is_near(ours, Numbers(1 << 20, 2), 0));
  EXPECT_TRUE(rounds[0].owes_replies());
  rounds[0].deliver_replies();
  EXPECT_THAT(client.get().value(), ElementsAre());
  EXPECT_TRUE(is_near(theirs, Numbers(1 << 20, 2), 0));
}

TEST(HivemindRound, SaysWhyEachPeerFailed) {
  const auto lines_after = [](Role role, const std::string& bytes) {
    const Tensor tensor = tensor_of({1, 2});
    HivemindRound round = round_of(tensor, {{role == Role::sender ? 1.0 : 0.0}, {0.5}}, 0);
    auto [near, far] = socket_pair();
    // The first byte stands for what Python has read before it hands the socket over.
    EXPECT_GE(write(far.get(), bytes.data() + 1, bytes.size() - 1), 0);
    shutdown(far.get(), SHUT_WR);
    round.add_stream(role, 1, std::move(near), bytes.substr(0, 1));
    const auto lines = round.run().value();
    EXPECT_EQ(numbers_in(tensor), (Numbers{1, 2}));
    return lines;
  };
  EXPECT_THAT(lines_after(Role::sender, "\0\0"s),
              ElementsAre("peer 1 was left out of 1 of 1 parts: it closed the stream"));
  EXPECT_THAT(lines_after(Role::sender, "\1\0\0\0\0\0\0\0\0"s), ElementsAre(HasSubstr("early")));
  EXPECT_THAT(lines_after(Role::sender, "\0\1\0\0\0\0\0\0\0"s),
              ElementsAre(HasSubstr("72057594037927936 bytes, where at most 4112")));
  EXPECT_THAT(lines_after(Role::sender, "GET / HTTP"), ElementsAre(HasSubstr("not an item")));
  EXPECT_THAT(lines_after(Role::reducer, "\1\0\0\0\0\0\0\0\5\x0a\3no\n"s),
              ElementsAre("peer 1 did not average 1 of 1 parts: its handler failed: no\\n"));
}

TEST(HivemindRound, GoesOnWithoutAStreamThatCouldNotBeOpened) {
  HivemindRound round = round_of(tensor_of({1}), {{0}, {1}}, 0);
  EXPECT_THAT(round.reducers(), ElementsAre(1));
  round.fail_stream(Role::reducer, 1, "no route");
  EXPECT_THAT(round.run().value(), ElementsAre(HasSubstr("no route")));
}

TEST(HivemindRound, CancellingEndsTheRunAndClosesTheStreams) {
  HivemindRound round = round_of(tensor_of({1}), {{0}, {1}}, 0);
  auto run = running(round);
  auto [near, far] = socket_pair();
  round.add_stream(Role::reducer, 1, std::move(near), "");
  std::array<char, 1000> bytes{};
  ASSERT_GT(read(far.get(), bytes.data(), bytes.size()), 0);
  round.cancel();
  EXPECT_TRUE(fails(run.get(), ErrorCode::cancelled));
  EXPECT_EQ(read(far.get(), bytes.data(), bytes.size()), 0);
}

}  // namespace
}  // namespace hivekad::test
