// The all-reduce by itself, with messages passed in memory and on virtual time.

#include "averaging/round.hpp"

#include <deque>
#include <functional>

#include <gmock/gmock.h>

#include "averaging/tensors.hpp"
#include "support/results.hpp"

namespace hivekad::test {
namespace {

using namespace averaging;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Peers = std::vector<AllReducePlan::Peer>;

/// Peers on hivemind's rules, with one tensor each.
class Rounds {
 public:
  /// Whether a message may pass, given how many have passed on its link. `is_reply` tells the two
  /// links of a pair apart.
  using Filter = std::function<bool(std::size_t from, std::size_t to, bool is_reply, int passed)>;

  Rounds(const Peers& peers, const std::vector<Tensor>& tensors, std::size_t part_size) {
    for (const Tensor& tensor : tensors) {
      plans.push_back({.inputs = {{tensor.clone().value(), Compression::none, part_size}},
                       .peers = peers,
                       .self = plans.size(),
                       .group_id = "id",
                       .sender_timeout = 1s,
                       .reducer_timeout = 2s});
    }
  }

  void run(const Filter& may_pass = [](auto...) { return true; }) {
    for (const AllReducePlan& plan : plans) rounds.emplace_back(plan, std::nullopt, now_);
    while (true) {
      if (turn(may_pass)) continue;
      if (std::ranges::all_of(rounds, &Round::is_settled)) return;
      now_ = std::ranges::min_element(rounds, {}, &Round::deadline)->deadline();
    }
  }

  const Tensor& tensor(std::size_t peer) const { return plans[peer].inputs[0].tensor; }
  Duration elapsed() const { return now_.time_since_epoch(); }

  std::vector<AllReducePlan> plans;
  std::deque<Round> rounds;

 private:
  bool turn(const Filter& may_pass) {
    bool has_moved = false;
    for (std::size_t from = 0; from < rounds.size(); ++from) {
      has_moved |= rounds[from].step(now_);
      for (std::size_t to = 0; to < rounds.size(); ++to) {
        for (const bool is_reply : {false, true}) {
          Link* out = rounds[from].link(is_reply ? Role::sender : Role::reducer, to);
          Link* in = rounds[to].link(is_reply ? Role::reducer : Role::sender, from);
          if (out == nullptr || in->max_input_bytes() == 0) continue;
          if (!may_pass(from, to, is_reply, passed_[out])) continue;
          const auto message = out->take_output();
          if (!message) continue;
          out->on_sent(now_);
          in->receive(std::make_shared<std::string>(message->head + std::string(message->data)),
                      now_);
          ++passed_[out];
          has_moved = true;
        }
      }
    }
    return has_moved;
  }

  Instant now_;
  std::map<const Link*, int> passed_;
};

/// Each peer's tensor repeats one number.
std::vector<Tensor> constants(const Numbers& numbers, std::size_t size) {
  std::vector<Tensor> tensors;
  for (const double number : numbers) tensors.push_back(tensor_of(Numbers(size, number)));
  return tensors;
}

TEST(Partition, GivesEachPartToThePeerThatOverlapsItMost) {
  const auto parts_for = [](const Peers& peers, const std::vector<std::size_t>& sizes) {
    AllReducePlan plan{.peers = peers};
    for (const std::size_t size : sizes) plan.inputs.push_back({noise(size, 0), {}, 4});
    return partition(plan);
  };
  using Parts = std::vector<Part>;
  EXPECT_THAT(parts_for({{1}, {0}, {1}}, {7, 0, 3}),
              ElementsAre(Parts{{0, 0, 4}}, Parts{}, Parts{{0, 4, 3}, {1, 0, 0}, {2, 0, 3}}));
  EXPECT_THAT(parts_for({{1}, {1}}, {4}), ElementsAre(Parts{{0, 0, 4}}, Parts{}));
  EXPECT_THAT(parts_for({{1}, {2}, {1}}, {4}), ElementsAre(Parts{}, Parts{{0, 0, 4}}, Parts{}));
}

TEST(Plan, IsRefusedWithTheCause) {
  const auto refused = [](const std::function<void(AllReducePlan&)>& spoil, std::string_view text) {
    AllReducePlan plan{.inputs = {{noise(3, 0)}}, .peers = {{}, {}}};
    spoil(plan);
    return fails(check(plan), ErrorCode::invalid_argument, text);
  };
  EXPECT_TRUE(refused([](auto& it) { it.self = 2; }, "has no peer 2"));
  EXPECT_TRUE(refused([](auto& it) { it.peers = {{0}, {0}}; }, "not all 0"));
  EXPECT_TRUE(refused([](auto& it) { it.peers[0].share = -1; }, "not negative"));
  EXPECT_TRUE(refused([](auto& it) { it.weight = NAN; }, "weight"));
  EXPECT_TRUE(refused([](auto& it) { it.alpha = INFINITY; }, "alpha"));
  EXPECT_TRUE(refused([](auto& it) { it.inputs[0].part_size = 0; }, "a part must"));
  EXPECT_TRUE(
      refused([](auto& it) { it.inputs[0].compression = Compression{6}; }, "compression 6"));
  EXPECT_TRUE(refused([](auto& it) { it.inputs[0].tensor = *Tensor::zeros({1}, DType::int8); },
                      "tensor 0 holds int8"));
}

TEST(Round, GivesTheWeightedMeanInEveryTypeAndCompression) {
  const Numbers weights{0.5, 2, 7};
  for (const DType dtype : kFloatTypes) {
    for (const Compression compression : kCompressions) {
      const std::vector tensors{noise(9001, 1, dtype), noise(9001, 2, dtype),
                                noise(9001, 3, dtype)};
      Rounds group({{3}, {0}, {1}}, tensors, 2500);
      for (AllReducePlan& plan : group.plans) {
        plan.weight = weights[plan.self];
        plan.inputs[0].compression = compression;
        plan.widen_bfloat16 = plan.self != 1;
      }
      group.run();
      for (std::size_t peer = 0; peer < 3; ++peer) {
        EXPECT_TRUE(
            is_near(group.tensor(peer), mean_of(tensors, weights), tolerance(dtype, compression)))
            << to_string(dtype) << ' ' << int(compression);
      }
    }
  }
}

TEST(Round, AnAuxiliaryPeerReducesAndKeepsItsTensor) {
  Rounds group({{0}, {1, false}, {1}}, constants({2, 100, 4}, 4), 1);
  group.plans[2].alpha = 0.5;
  group.run();
  EXPECT_EQ(numbers_in(group.tensor(0)), Numbers(4, 3));
  EXPECT_EQ(numbers_in(group.tensor(1)), Numbers(4, 100));
  EXPECT_EQ(numbers_in(group.tensor(2)), Numbers(4, 3.5));
}

TEST(Round, NeitherOverflowsNorDividesByZero) {
  Rounds large({{}, {}}, constants({0x1p127, 0x1p127}, 2), 1);
  for (AllReducePlan& plan : large.plans) plan.weight = 0x1p100;
  large.run();
  EXPECT_EQ(numbers_in(large.tensor(0)), Numbers(2, 0x1p127));
  Rounds weightless({{}, {}}, constants({1, 2}, 2), 1);
  for (AllReducePlan& plan : weightless.plans) plan.weight = 0;
  weightless.run();
  EXPECT_EQ(numbers_in(weightless.tensor(0)), Numbers(2, 1));
}

TEST(Round, LeavesALateSenderOutFromThatPartOn) {
  Rounds group({{1}, {1}, {0}}, constants({1, 2, 6}, 6), 1);
  group.run([](auto from, auto to, bool, int passed) { return from != 2 || passed < int(to); });
  for (const std::size_t peer : {0, 1}) {
    EXPECT_THAT(numbers_in(group.tensor(peer)), ElementsAre(1.5, 1.5, 1.5, 3, 1.5, 1.5));
  }
  const Loss loss = group.rounds[1].losses().at(0);
  EXPECT_EQ(std::tuple(loss.role, loss.peer, loss.lost_parts), std::tuple(Role::sender, 2, 2));
  EXPECT_EQ(loss.reason, "no part came for 1 s");
}

TEST(Round, KeepsThePartsOfALateReducer) {
  Rounds group({{1}, {1}}, constants({1, 3}, 6), 1);
  group.run([](auto from, auto, bool is_reply, int passed) {
    return from != 1 || !is_reply || passed < 1;
  });
  EXPECT_THAT(numbers_in(group.tensor(0)), ElementsAre(2, 2, 2, 2, 1, 1));
  EXPECT_EQ(group.elapsed(), 2s);
  EXPECT_EQ(group.rounds[0].losses().at(0).reason, "no reply came for 2 s");
}

TEST(Round, ASenderThatTakesNoRepliesHoldsNobodyUp) {
  Rounds group({{1}, {1e-9}, {1e-9}}, constants({1, 2, 6}, 21), 1);
  group.run([](auto, auto to, bool is_reply, int) { return to != 2 || !is_reply; });
  const Numbers result = numbers_in(group.tensor(1));
  EXPECT_EQ(result[0], 3);
  EXPECT_EQ(result[19], 1.5);
}

TEST(Round, AClientGetsNoReplyUntilItHasSentEverything) {
  Rounds group({{1}, {0}}, constants({1, 3}, 20), 1);
  int parts = 0;
  group.run([&](auto from, auto, bool is_reply, int passed) {
    if (from == 1 && !is_reply) parts = passed;
    EXPECT_TRUE(!is_reply || passed == 0 || parts >= 19);
    return true;
  });
  EXPECT_EQ(numbers_in(group.tensor(1)), Numbers(20, 2));
}

TEST(Round, DropsAPeerThatSendsSomethingElse) {
  const auto reason = [](Role role, const std::string& bytes) {
    Round round({.inputs = {{noise(4, 0), {}, 2}}, .peers = {{}, {}}, .group_id = "id"}, {}, {});
    round.link(role, 1)->receive(std::make_shared<std::string>(bytes), {});
    return round.link(role, 1)->failure().value_or("accepted");
  };
  const auto message = [](const std::function<void(PartMessage&)>& change) {
    PartMessage part{Code::first_part, "id", 1, {.shape = {2}}, Compression::none, "12345678"};
    change(part);
    return write_head(part) + std::string(part.data);
  };
  const auto from_sender = [&](const auto& change) {
    return reason(Role::sender, message(change));
  };
  EXPECT_EQ(from_sender([](auto&) {}), "accepted");
  EXPECT_THAT(from_sender([](auto& it) { it.group_id = "other"; }),
              HasSubstr("not for this round"));
  EXPECT_THAT(from_sender([](auto& it) { it.weight = -1; }), HasSubstr("a weight of -1"));
  EXPECT_THAT(from_sender([](auto& it) { it.data = "1234"; }), HasSubstr("takes 8 bytes, and 4"));
  EXPECT_THAT(from_sender([](auto& it) { it.description.shape = {1, 2}; }),
              HasSubstr("float32 [1, 2], where 2 floats were due"));
  EXPECT_THAT(from_sender([](auto& it) { it.description.dtype = DType::int32; }),
              HasSubstr("int32"));
  EXPECT_THAT(reason(Role::sender, "\x22\x7f"), HasSubstr("cut short"));
  EXPECT_EQ(reason(Role::reducer, "\x08\x0a"), "it is not in this round");
  EXPECT_EQ(reason(Role::reducer, message([](auto& it) { it.code = Code::reply; })),
            "it replied out of turn");
}

}  // namespace
}  // namespace hivekad::test
