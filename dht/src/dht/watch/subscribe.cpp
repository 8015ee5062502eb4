#include "dht/watch/subscribe.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "dht/search/query.hpp"

namespace hivekad::dht {
namespace {

constexpr Duration kTimeout = std::chrono::seconds(15);
/// An overdue holder that has sent something this recently is taken to be busy, and not dead.
constexpr Duration kLongestSilence = std::chrono::seconds(1);

/// As in a Write, peers are asked only for contacts until the key is settled.
class SubscribeQuery : public Query {
 public:
  SubscribeQuery(Queries& owner, const Id& key, const Subscription& subscription, FanOut fan_out,
                 std::function<void(Subscribed)> done)
      : Query(owner, {key}, fan_out == FanOut::quick ? 1 : owner.context.config.replicas),
        subscription_(subscription),
        fan_out_(fan_out),
        done_(std::move(done)) {}

 private:
  void on_open(Target& target) override {
    lookup_ = &target.lookup;
    Query::on_open(target);
  }

  Request::Body request_for(const Batch& batch) override {
    const bool wants_digest = batch.settled && fan_out_ != FanOut::quick;
    Request::Body body = find_for(batch, wants_digest ? Find::Want::digest : Find::Want::contacts);
    if (batch.settled && !batch.questions[0].is_follow_up && should_push(batch.peer)) {
      std::get<Find>(body).subscription = subscription_;
      holders_[batch.peer].was_asked = true;
    }
    return body;
  }

  bool should_push(const PeerId& peer) const {
    if (fan_out_ == FanOut::wide) return true;
    std::size_t nearer = 0;
    for (const auto& candidate : lookup_->candidates()) {
      if (candidate.contact.peer == peer) break;
      if (candidate.state == Lookup<Id>::State::failed) continue;
      // A second holder would send the whole key again, so a quick pass waits for a busy one.
      if (fan_out_ == FanOut::quick && is_alive(candidate.contact.peer)) return false;
      ++nearer;
    }
    return fan_out_ == FanOut::quick || nearer < kPushers;
  }

  bool is_alive(const PeerId& peer) const {
    return context_.environment.has_heard(peer, context_.environment.now() - kLongestSilence);
  }

  bool on_answer(Target& target, const Contact& from, const Batch& batch, Reply& reply,
                 std::size_t position) override {
    if (!batch.settled) return true;
    const FindReply& found = std::get<FindReply>(reply.body);
    const FindReply::Answer& answer = found.answers[position];
    Subscribed::Holder& holder = holders_[from.peer];
    holder.pushes = holder.pushes || found.is_watching;
    holder.is_filled = reply.sender.phase == Phase::filled;
    holder.digest += answer.digest;
    if (!answer.page.more || answer.page.records.empty()) return true;
    ask(target, batch.peer, {target.index, answer.page.records.back().subkey, true});
    return false;
  }

  bool awaits(const Target& target, const Batch& batch) const override {
    return batch.settled == target.settled;
  }

  void on_settled(Target& target) override { target.lookup.restart(); }

  bool on_exhausted(Target& target, Progress /*progress*/) override {
    if (target.settled) return true;
    settle(target);
    return false;
  }

  void on_close(std::size_t /*index*/, Target* target, const Error* error) override {
    if (error != nullptr) outcome_.error = *error;
    if (target == nullptr || !target->settled) return;
    for (const Contact& contact : target->lookup.nearest_answered(target->lookup.width())) {
      outcome_.holders.emplace_back(holders_[contact.peer]).peer = contact.peer;
    }
  }

  void on_end() override { done_(std::move(outcome_)); }

  Subscription subscription_;
  FanOut fan_out_;
  /// Of the only target, for as long as requests are made.
  const Lookup<Id>* lookup_ = nullptr;
  std::map<PeerId, Subscribed::Holder> holders_;
  Subscribed outcome_;
  std::function<void(Subscribed)> done_;
};

}  // namespace

void subscribe_to_holders(Queries& queries, const Id& key, const Subscription& subscription,
                          FanOut fan_out, std::function<void(Subscribed)> done) {
  queries.launch_when_released(
      std::make_shared<SubscribeQuery>(queries, key, subscription, fan_out, std::move(done)),
      kTimeout);
}

}  // namespace hivekad::dht
