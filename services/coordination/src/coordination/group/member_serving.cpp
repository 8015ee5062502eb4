// How a member answers the others, and coordinates them when that falls to it.

#include <utility>

#include "coordination/group/member.hpp"

namespace hivekad::coordination::group {

Task<Result<Value>> Member::on_request(Caller caller, Value message) {
  const auto self = shared_from_this();
  const Error malformed{ErrorCode::refused, "the request is malformed"};
  const auto parts = shaped<std::int64_t, Value>(message);
  if (!parts) co_return malformed;
  const Value& body = std::get<1>(*parts);
  const auto is = [&](Kind kind) { return std::get<0>(*parts) == static_cast<int>(kind); };

  if (auto poll = is(Kind::poll) ? decode<Poll>(body) : std::nullopt) {
    if (poll->from.peer != caller.peer) co_return malformed;
    if (std::string ours = rules_of(options_); !end_ && poll->rules != ours) co_return Value(ours);
    auto answering = on_poll(std::move(*poll), caller.stop);
    const Result<Answer> answer = co_await answering;
    if (!answer) co_return answer.error();
    co_return encode(*answer);
  }
  if (const auto prober = is(Kind::probe) ? decode<Head>(body) : std::nullopt) {
    if (end_) co_return Value();
    if (is_coordinating() && prober->outranks(head()) &&
        !directory_.is_avoided(prober->contact.life)) {
      follow(prober->contact, "another part of the group was found");
    }
    co_return encode(head());
  }
  if (const auto farewell = is(Kind::leave) ? decode<Farewell>(body) : std::nullopt) {
    if (end_) co_return Value(false);
    coordinator_.learn(farewell->history, transport_->now());
    coordinator_.detach(farewell->life, "left");
    review();
    co_return Value(true);
  }
  if (is(Kind::reflect)) co_return Value(host_at_far_end(caller.peer));
  if (!is(Kind::dissolve)) co_return malformed;
  const bool is_passing_it_on = is_coordinating() || dissolution_;
  auto dissolving = on_dissolve(body, {});
  co_await dissolving;
  co_return Value(is_passing_it_on);
}

Task<Result<Answer>> Member::on_poll(Poll poll, std::stop_token hung_up) {
  const Instant arrival = transport_->now();
  if (is_coordinating()) {
    if (coordinator_.note(poll, arrival)) static_cast<void>(review_soon());
    const WaitOptions wait{poll_period(options_), hung_up};
    auto holding = news_.wait([&] { return poll.news != coordinator_.news(); }, wait);
    const Result<> held = co_await holding;
    const bool has_hung_up = !held && held.error().code != ErrorCode::timed_out;
    if (poll.from.life != follower_.self().life) {
      const Duration period = poll_period(options_);
      static_cast<void>(check_on(poll.from, poll.sequence, has_hung_up ? period / 16 : period));
    }
    if (has_hung_up) co_return held.error();
  }
  Answer answer = coordinator_.answer(poll, arrival, transport_->now());
  if (!is_coordinating()) answer.redirect = end_ ? follower_.self() : follower_.coordinator();
  if (dissolution_) answer.dissolution.emplace().push_back(*dissolution_);
  co_return answer;
}

/// A member polls again at once, after an answer or after hanging up, unless its process has died.
Task<bool> Member::check_on(Contact member, std::int64_t sequence, Duration pause) {
  const auto self = shared_from_this();
  const auto is_quiet = [&] { return coordinator_.sequence_of(member.life) == sequence; };
  const WaitOptions moment{pause, stopping_.get_token()};
  auto pausing = transport_->sleep(moment);
  if (!co_await pausing || !is_quiet()) co_return true;
  const RpcOptions options{options_.patience / 4, stopping_.get_token()};
  auto calling = transport_->call(callee_of(member), handler_of(member.life),
                                  request(Kind::probe, encode(head())), options);
  const Result<Value> reply = co_await calling;
  if (reply || reply.error().code == ErrorCode::timed_out || !is_quiet()) co_return true;
  coordinator_.detach(member.life, "is gone");
  review();
  co_return false;
}

Task<bool> Member::on_dissolve(Value reason, WaitOptions wait) {
  const auto self = shared_from_this();
  if (end_) co_return false;
  const std::vector<Contact> attached = coordinator_.contacts();
  const Value message = request(Kind::dissolve, reason);
  dissolution_ = std::move(reason);
  stop({ErrorCode::closed, "it was dissolved"}, "the group was dissolved");
  // Their polls' answers say so too, but only a call shows that they have heard before we exit.
  auto telling = tell(attached, message, wait);
  co_await telling;
  co_return true;
}

Task<bool> Member::keep_reviewing() {
  const auto self = shared_from_this();
  const WaitOptions tick{poll_period(options_) / 4, stopping_.get_token()};
  while (true) {
    auto sleeping = transport_->sleep(tick);
    if (!co_await sleeping) co_return true;
    review();
  }
}

/// Once for all the polls that arrive together, since a review looks at every member.
Task<bool> Member::review_soon() {
  if (std::exchange(is_review_due_, true)) co_return false;
  const auto self = shared_from_this();
  const WaitOptions no_time{Duration()};
  auto yielding = transport_->sleep(no_time);
  static_cast<void>(co_await yielding);
  is_review_due_ = false;
  review();
  co_return true;
}

void Member::review() {
  if (!is_coordinating()) return;
  coordinator_.review(transport_->now(), findings_.is_unrivalled, random_id());
  changed();
}

}  // namespace hivekad::coordination::group
