// Group::average on real nodes.

#include <future>

#include "averaging/tensors.hpp"
#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

constexpr ErrorCode kInvalid = ErrorCode::invalid_argument;

std::future<Result<>> averaging(Group& group, const std::vector<Tensor>& tensors,
                                const AverageOptions& options = {}) {
  const auto promise = std::make_shared<std::promise<Result<>>>();
  group.async_average(tensors, options, [promise](const Result<>& it) { promise->set_value(it); });
  return promise->get_future();
}

/// Three members of one generation, in the order of their ranks.
class GroupAverage : public testing::Test {
 protected:
  GroupAverage() {
    std::vector<std::future<Result<Generation>>> joins;
    joins.reserve(nodes_.size());
    for (Node& node : nodes_) groups_.push_back(Group::create(node, {"g", 3, 3}).value());
    for (Group& group : groups_) {
      joins.push_back(std::async(std::launch::async, [&] { return group.join({}, {kPatience}); }));
    }
    for (std::size_t i = 0; i < joins.size(); ++i) order_.at(joins[i].get().value().rank) = i;
  }

  Group& rank(std::size_t number) { return groups_[order_.at(number)]; }
  Node& node_of(std::size_t number) { return nodes_[order_.at(number)]; }

  std::vector<Result<>> average_all(const std::vector<std::vector<Tensor>>& tensors,
                                    const std::vector<AverageOptions>& options = {{}, {}, {}}) {
    auto second = averaging(rank(1), tensors[1], options[1]);
    auto third = averaging(rank(2), tensors[2], options[2]);
    return {rank(0).average(tensors[0], options[0]), second.get(), third.get()};
  }

  void expect_a_round_to_succeed() {
    const std::vector tensors{tensor_of({1}), tensor_of({2}), tensor_of({6})};
    for (const Result<>& it : average_all({{tensors[0]}, {tensors[1]}, {tensors[2]}})) {
      EXPECT_TRUE(succeeds(it));
    }
    for (const Tensor& tensor : tensors) EXPECT_EQ(numbers_in(tensor), Numbers{3});
  }

 private:
  std::vector<Node> nodes_ = swarm_of(3);
  std::vector<Group> groups_;
  std::array<std::size_t, 3> order_{};
};

TEST_F(GroupAverage, AllGetTheSameBitsInEveryTypeAndCompression) {
  const Numbers weights{1, 0.25, 3};
  for (const Compression compression : kCompressions) {
    std::vector<std::vector<Tensor>> tensors(3);
    std::vector<AverageOptions> options;
    for (std::size_t i = 0; i < 3; ++i) {
      for (const DType dtype : kFloatTypes) tensors[i].push_back(noise(5000, i, dtype));
      tensors[i].insert(tensors[i].end(), {noise(0, i), noise(300'001, i), noise(1, i)});
      options.push_back({weights[i], compression});
    }
    std::vector<Numbers> means;
    means.reserve(tensors[0].size());
    for (std::size_t t = 0; t < tensors[0].size(); ++t) {
      means.push_back(mean_of({tensors[0][t], tensors[1][t], tensors[2][t]}, weights));
    }
    for (const Result<>& outcome : average_all(tensors, options)) ASSERT_TRUE(succeeds(outcome));
    for (std::size_t t = 0; t < means.size(); ++t) {
      const Tensor& first = tensors[0][t];
      EXPECT_TRUE(is_near(first, means[t], tolerance(first.dtype(), compression)))
          << int(compression) << ' ' << t;
      EXPECT_TRUE(first.bytes() == tensors[1][t].bytes() && first.bytes() == tensors[2][t].bytes());
    }
  }
}

TEST_F(GroupAverage, OneWeightAloneBroadcastsExactly) {
  const Tensor source = noise(1000, 1);
  const std::vector tensors{tensor_of(Numbers(1000, NAN)), source.clone().value(), noise(1000, 2)};
  for (const Result<>& it :
       average_all({{tensors[0]}, {tensors[1]}, {tensors[2]}}, {{0}, {1}, {0}})) {
    EXPECT_TRUE(succeeds(it));
  }
  for (const Tensor& tensor : tensors) EXPECT_TRUE(tensor.bytes() == source.bytes());
}

TEST_F(GroupAverage, EverybodyHearsWhatDiffersAndTheNextRoundWorks) {
  const Tensor usual = tensor_of({1, 2});
  const auto all_fail = [&](const std::vector<Tensor>& odd, const AverageOptions& options,
                            std::string_view text, double weight = 1) {
    for (const Result<>& it : average_all({{usual}, odd, {usual}}, {{weight}, options, {weight}})) {
      EXPECT_TRUE(fails(it, kInvalid, text));
    }
    expect_a_round_to_succeed();
  };
  all_fail({Tensor::zeros({2, 1}, DType::float32).value()}, {}, "float32 [2, 1] on rank 1");
  all_fail({tensor_of({5, 6}, DType::float16)}, {}, "float16 [2] on rank 1");
  all_fail({}, {}, "0 on rank 1");
  all_fail({usual}, {.compression = Compression::float16}, "the compression is");
  all_fail({Tensor::zeros({2}, DType::int32).value()}, {}, "tensor 0 holds int32");
  all_fail({usual}, {-1}, "the weight must be");
  all_fail({usual}, {0}, "the weights of all members are 0", 0);
  EXPECT_EQ(numbers_in(usual), (Numbers{1, 2}));
}

TEST_F(GroupAverage, AMemberThatComesTooLateIsToldAndCatchesUp) {
  const Tensor tensor = tensor_of({1});
  EXPECT_TRUE(fails(rank(0).average({tensor}, {.timeout = 50ms}), ErrorCode::timed_out,
                    "waiting for rank 1 to call average()"));
  for (const std::size_t late : {1, 2}) {
    EXPECT_TRUE(fails(rank(late).average({tensor}), ErrorCode::unreachable, "timed out"));
  }
  expect_a_round_to_succeed();
}

TEST_F(GroupAverage, CanBeCancelledAndRunsOneAtATime) {
  std::stop_source stop;
  auto first = averaging(rank(0), {tensor_of({1})}, {.stop = stop.get_token()});
  EXPECT_TRUE(fails(averaging(rank(0), {}).get(), kInvalid, "another call is averaging"));
  stop.request_stop();
  EXPECT_TRUE(fails(first.get(), ErrorCode::cancelled));
}

TEST_F(GroupAverage, FailsWhenAMemberLeavesInstead) {
  const Tensor tensor = tensor_of({1});
  auto waiting = averaging(rank(0), {tensor});
  ASSERT_TRUE(succeeds(rank(2).leave()));
  EXPECT_TRUE(fails(waiting.get(), ErrorCode::unreachable));
  ASSERT_TRUE(succeeds(rank(1).wait_for_end()));
  EXPECT_TRUE(fails(rank(1).average({tensor}), ErrorCode::unreachable, "generation has ended"));
  EXPECT_TRUE(fails(rank(2).average({tensor}), ErrorCode::closed, "has left"));
}

TEST_F(GroupAverage, AMemberMayStopItsNodeAsSoonAsItHasFinished) {
  std::vector<std::future<Result<>>> members;
  members.reserve(3);
  for (std::size_t i = 0; i < 3; ++i) {
    members.push_back(std::async(std::launch::async, [this, i] {
      const Result<> outcome = rank(i).average({noise(1 << 20, i)});
      node_of(i).stop();
      return outcome;
    }));
  }
  for (auto& member : members) EXPECT_TRUE(succeeds(member.get()));
}

TEST_F(GroupAverage, EndsWhenItsOwnNodeStops) {
  auto waiting = averaging(rank(0), {tensor_of({1})});
  node_of(0).stop();
  EXPECT_FALSE(waiting.get());
}

TEST(GroupOfOne, NeedsAGenerationAndKeepsItsTensors) {
  Node node = Node::start().value();
  Group group = Group::create(node, {"g", 1, 1}).value();
  const Tensor tensor = noise(300'000, 1);
  const Numbers before = numbers_in(tensor);
  EXPECT_TRUE(fails(group.average({tensor}), kInvalid, "call join() first"));
  ASSERT_TRUE(succeeds(group.join()));
  EXPECT_TRUE(succeeds(group.average({tensor})));
  EXPECT_TRUE(is_near(tensor, before, 0));
  EXPECT_TRUE(fails(group.average(std::vector(65'537, tensor)), kInvalid, "at most 65536 tensors"));
}

}  // namespace
}  // namespace hivekad::test
