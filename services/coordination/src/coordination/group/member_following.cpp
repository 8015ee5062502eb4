// How a member finds a coordinator, and keeps in touch with it.

#include <algorithm>
#include <utility>

#include "coordination/group/member.hpp"

namespace hivekad::coordination::group {

Task<bool> Member::keep_polling() {
  const auto self = shared_from_this();
  const Duration period = poll_period(options_);
  for (bool was_turned_away = false; !end_;) {
    const Instant sent = transport_->now();
    const Instant limit = sent + period + options_.patience / 2;
    poll_outdated_ = {};
    const RpcOptions options{std::min(limit, follower_.lease_end().value_or(limit)) - sent,
                             poll_outdated_.get_token()};
    auto sending = send(follower_.next_poll(sent), options);
    const Result<Answer> answer = co_await sending;
    // It may have been resumed from deep inside one of our own methods.
    const WaitOptions no_time{Duration()};
    auto yielding = transport_->sleep(no_time);
    if (const Result<> slept = co_await yielding; !slept) stop(slept.error(), "the node stopped");
    if (options.stop.stop_requested()) continue;

    if (answer) {
      was_turned_away = false;
      on_answer(*answer, sent);
    } else if (answer.error().code == ErrorCode::invalid_argument) {
      stop({ErrorCode::refused, answer.error().message}, "it was refused");
    } else if (answer.error().code == ErrorCode::timed_out) {
      if (follower_.hear_nothing(transport_->now())) lose_coordinator("went silent");
      changed();
    } else if (std::exchange(was_turned_away, !was_turned_away)) {
      // Once could be a connection that was closed for some other reason.
      lose_coordinator("is gone");
    }
  }
  co_return true;
}

Task<Result<Answer>> Member::send(Poll poll, RpcOptions options) {
  if (follower_.follows_itself()) {
    auto answering = on_poll(std::move(poll), options.stop);
    co_return co_await answering;
  }
  const Contact& coordinator = follower_.coordinator();
  auto calling = transport_->call(callee_of(coordinator), handler_of(coordinator.life),
                                  request(Kind::poll, encode(poll)), options);
  const Result<Value> reply = co_await calling;
  if (!reply) {
    const bool is_silent = reply.error().code == ErrorCode::timed_out;
    co_return Error{is_silent ? ErrorCode::timed_out : ErrorCode::unreachable,
                    reply.error().message};
  }
  if (const auto* rules = reply->get_if<std::string>()) {
    co_return fail(ErrorCode::invalid_argument, "we have {}, and the others have {}", poll.rules,
                   printable(*rules, 200));
  }
  auto answer = decode<Answer>(*reply);
  if (!answer) co_return Error{ErrorCode::unreachable, "the answer is malformed"};
  co_return std::move(*answer);
}

void Member::on_answer(const Answer& answer, Instant sent) {
  if (answer.dissolution && !answer.dissolution->empty()) {
    return static_cast<void>(on_dissolve(answer.dissolution->front(), {}));
  }
  follower_.hear(answer, sent, transport_->now());
  if (!answer.redirect) return changed();
  const Contact& next = *answer.redirect;
  if (next.life == follower_.coordinator().life) return lose_coordinator("left");
  follow(directory_.is_avoided(next.life) ? follower_.self() : next, answer.ended_because);
}

Task<bool> Member::keep_searching() {
  const auto self = shared_from_this();
  for (unsigned searches = 1; !end_; ++searches) {
    Duration pause = kForever;
    if (is_coordinating()) {
      Lives attached;
      for (const Contact& member : coordinator_.contacts()) attached.insert(member.life);
      auto searching = directory_.search(head(), std::move(attached));
      Directory::Findings findings = co_await searching;
      if (!is_coordinating()) continue;
      findings_ = std::move(findings);
      // Our own generation may have begun during the search.
      if (findings_.better && findings_.better->outranks(head())) {
        follow(findings_.better->contact, "another part of the group was found");
        continue;
      }
      review();
      const Duration longest = options_.patience / (coordinator_.is_running() ? 2 : 8);
      pause = back_off(searches, poll_period(options_) / 2, longest, transport_->random());
    }
    const WaitOptions wait{pause, stopping_.get_token()};
    auto waiting =
        change_.wait([this, was = is_coordinating()] { return is_coordinating() != was; }, wait);
    const Result<> waited = co_await waiting;
    if (waited) searches = 0;
    if (!waited && waited.error().code != ErrorCode::timed_out) break;
  }
  co_return true;
}

Head Member::head() const {
  return {follower_.coordinator(),
          is_coordinating() ? coordinator_.is_running() : follower_.is_coordinator_running(),
          history_.last().number != 0};
}

void Member::follow(const Contact& coordinator, std::string_view reason) {
  coordinator_.resign(std::string(reason));
  follower_.follow(coordinator, reason, transport_->now());
  // Those who remember a generation are bound by it, so they need not wait for a search.
  findings_ = {.is_unrivalled = history_.last().number != 0};
  poll_outdated_.request_stop();
  changed();
}

void Member::lose_coordinator(std::string_view how) {
  const Life life = follower_.coordinator().life;
  const auto rank = history_.last().rank_of(life);
  directory_.avoid(life);
  follow(follower_.self(), rank ? fmt::format("rank {} {}", *rank, how)
                                : fmt::format("the member that coordinated it {}", how));
}

}  // namespace hivekad::coordination::group
