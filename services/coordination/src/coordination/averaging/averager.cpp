#include "coordination/averaging/averager.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace hivekad::coordination::averaging {
namespace {

/// Each member has two streams to each other one, and a part in memory for each.
constexpr std::size_t kMaxMembers = 256;
/// Beyond this many streams that wait for their round, the oldest is closed.
constexpr std::size_t kMaxVisitors = 2 * kMaxMembers;

}  // namespace

Result<> Averager::serve(const std::string& handler) {
  return transport_->accept(handler, [weak = weak_from_this()](const auto& channel) {
    const auto self = weak.lock();
    self ? self->on_stream(channel) : channel->close();
  });
}

void Averager::begin_generation(const Generation& generation, std::vector<Destination> members) {
  latest_ = {generation.id, static_cast<std::int64_t>(generation.number), 0, generation.rank};
  members_ = std::move(members);
  end_.reset();
  failure_.reset();
  route_visitors();
}

void Averager::end_generation(const std::string& reason) {
  if (end_) return;
  end_ = fail(ErrorCode::unreachable, "the generation has ended, since {}", reason);
  if (round_) round_->on_generation_end(reason, patience_ / 2);
  route_visitors();
}

void Averager::close() {
  is_closed_ = true;
  staging_ = {};
  route_visitors();
}

Task<Result<>> Averager::average(std::vector<Tensor> tensors, AverageOptions options,
                                 WaitOptions wait) {
  const auto self = shared_from_this();
  if (is_averaging_) co_return Error{ErrorCode::invalid_argument, "another call is averaging"};
  if (end_) co_return *end_;
  // Even a call with bad arguments is a round, so that the others hear of it and stay in step.
  ++latest_.round;
  const Hello hello = latest_;
  is_averaging_ = true;
  auto running = run_round(std::move(tensors), options, wait);
  const Result<> outcome = co_await running;
  is_averaging_ = false;
  round_.reset();
  staging_.rest();
  if (!outcome && hello.generation_id == latest_.generation_id) {
    failure_.emplace(hello.round, outcome.error());
  }
  route_visitors();
  co_return outcome;
}

void Averager::skip_round(std::string reason) {
  if (is_averaging_ || end_) return;
  failure_.emplace(++latest_.round, Error{ErrorCode::invalid_argument, std::move(reason)});
  route_visitors();
}

Task<Result<>> Averager::run_round(std::vector<Tensor> tensors, AverageOptions options,
                                   WaitOptions wait) {
  auto plan = plan_for(tensors, options);
  if (!plan) co_return plan.error();
  const auto means = staging_.stage_for(tensors);
  if (!means) co_return means.error();
  round_ = std::make_shared<GroupRound>(transport_, latest_, members_, std::move(*plan), *means);
  route_visitors();
  auto running = round_->run(wait);
  const Result<> outcome = co_await running;
  if (!outcome) co_return outcome;
  auto committing = commit(*transport_, *means, tensors);
  co_await committing;
  co_return Result<>();
}

Result<AllReducePlan> Averager::plan_for(const std::vector<Tensor>& tensors,
                                         const AverageOptions& options) const {
  if (members_.size() > kMaxMembers) {
    return fail(ErrorCode::invalid_argument, "at most {} members can average, not {}", kMaxMembers,
                members_.size());
  }
  std::set<PeerId> nodes;
  for (const Destination& member : members_) {
    if (nodes.insert(member.callee.peer).second) continue;
    return Error{ErrorCode::invalid_argument,
                 "two members share a node, and to average each needs a node of its own"};
  }
  if (tensors.size() > kMaxTensors) {
    return fail(ErrorCode::invalid_argument, "a round takes at most {} tensors, not {}",
                kMaxTensors, tensors.size());
  }
  AllReducePlan plan{.peers = std::vector<AllReducePlan::Peer>(members_.size()),
                     .self = static_cast<std::size_t>(latest_.rank),
                     .weight = options.weight,
                     .widen_bfloat16 = false};
  for (const Tensor& tensor : tensors) plan.inputs.push_back({tensor, options.compression});
  if (const auto sound = hivekad::averaging::check(plan); !sound) return sound.error();
  return plan;
}

void Averager::on_stream(const std::shared_ptr<Channel>& channel) {
  if (visitors_.size() == kMaxVisitors) {
    visitors_.front().channel->close();
    visitors_.pop_front();
  }
  visitors_.push_back({channel});
  const auto on_hello = [weak = weak_from_this(),
                         key = std::weak_ptr(channel)](const Result<std::string>& message) {
    const auto self = weak.lock();
    if (!self) return;
    const auto visitor = std::ranges::find(self->visitors_, key.lock(), &Visitor::channel);
    if (visitor == self->visitors_.end()) return;
    if (message) visitor->hello = parse_hello(*message);
    if (visitor->hello) return self->route_visitors();
    visitor->channel->close();
    self->visitors_.erase(visitor);
  };
  service::when_done(channel->receive(kMaxHelloBytes), on_hello);
}

void Averager::route_visitors() {
  // Apart from the list, since admitting a visitor may end the round and lead back here.
  for (Visitor& visitor : std::exchange(visitors_, {})) {
    const auto& [channel, hello] = visitor;
    if (hello && round_ && round_->expects(*hello)) {
      round_->admit(*hello, channel);
    } else if (const auto refusal = hello ? refusal_of(*hello) : std::nullopt) {
      service::when_done(channel->send(write_refusal(*refusal)),
                         [kept = channel](const Result<>& /*sent*/) { kept->close(); });
    } else {
      visitors_.push_back(std::move(visitor));
    }
  }
}

std::optional<Error> Averager::refusal_of(const Hello& hello) const {
  if (hello.generation_id != latest_.generation_id) {
    if (hello.generation_number > latest_.generation_number && !is_closed_) return std::nullopt;
    return Error{ErrorCode::unreachable, "this member is not in that generation"};
  }
  if (failure_ && failure_->first == hello.round) return failure_->second;
  if (hello.round > latest_.round) return end_;
  return Error{ErrorCode::unreachable, "this member has gone on to a later round"};
}

}  // namespace hivekad::coordination::averaging
