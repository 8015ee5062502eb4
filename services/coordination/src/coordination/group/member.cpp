// A member's public calls, and its polling and searching. member_serving.cpp has its answers.

#include "coordination/group/member.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/address.hpp>

namespace hivekad::coordination::group {
namespace {

/// A leaver tells this many at a time, until one has heard it.
constexpr std::ptrdiff_t kToldAtOnce = 3;
constexpr int kMostTellings = 3;

}  // namespace

Member::Member(std::shared_ptr<Transport> transport, GroupOptions options)
    : transport_(std::move(transport)),
      options_(std::move(options)),
      follower_({random_id(), transport_->self(), transport_->addresses()}, options_, history_),
      coordinator_(follower_.self().life, options_, history_),
      directory_(*transport_, options_, history_, stopping_.get_token()),
      change_(*transport_),
      news_(*transport_) {}

Task<Result<Generation>> Member::join(Value value, WaitOptions wait) {
  const auto self = shared_from_this();
  Bytes packed(value.to_msgpack());
  if (packed.str().size() > kLargestValue) {
    co_return named(fail(ErrorCode::invalid_argument, "a value may take {} bytes, not {}",
                         kLargestValue, packed.str().size()));
  }
  if (end_) co_return named(*end_);
  if (is_joining_) co_return named(fail(ErrorCode::invalid_argument, "another call is joining"));
  if (follower_.wish(std::move(packed))) poll_outdated_.request_stop();
  if (const Result<> started = start(); !started) co_return named(started.error());
  is_joining_ = true;
  changed();

  auto waiting = change_.wait(
      [this] { return end_ || follower_.has_new_generation(transport_->now()); }, wait);
  const Result<> waited = co_await waiting;
  is_joining_ = false;
  if (end_) co_return named(*end_);
  if (waited) {
    Generation generation = follower_.take();
    changed();
    co_return generation;
  }
  if (waited.error().code != ErrorCode::timed_out) co_return named(waited.error());
  co_return named(fail(ErrorCode::timed_out, "timed out after {:g} s waiting for {}",
                       to_seconds(wait.timeout), status().waiting_for));
}

Task<Result<std::string>> Member::wait_for_end(WaitOptions wait) {
  const auto self = shared_from_this();
  auto waiting = change_.wait([this] { return running_until() == Instant(); }, wait);
  const Result<> waited = co_await waiting;
  if (waited) co_return follower_.ended_because();
  if (waited.error().code != ErrorCode::timed_out) co_return named(waited.error());
  co_return named(fail(ErrorCode::timed_out, "the generation is still running after {:g} s",
                       to_seconds(wait.timeout)));
}

Task<Result<std::string>> Member::host_of(std::int64_t rank, WaitOptions wait) {
  const auto self = shared_from_this();
  const std::vector<Contact> members = follower_.taken();
  if (rank < 0 || rank >= std::ssize(members)) {
    co_return named(fail(ErrorCode::invalid_argument,
                         "the generation has {} members, and so no rank {}", members.size(), rank));
  }
  const auto is_here = [this](const Contact& it) { return it.peer == transport_->self(); };
  const bool is_ours = is_here(members[rank]);
  const auto asked = is_ours ? std::ranges::find_if_not(members, is_here) : members.begin() + rank;
  if (asked == members.end()) co_return std::string("127.0.0.1");
  const RpcOptions options{std::min(wait.timeout, options_.patience), wait.stop};
  auto calling = transport_->call(callee_of(*asked), handler_of(asked->life),
                                  request(Kind::reflect, {}), options);
  const Result<Value> reply = co_await calling;
  if (!reply) co_return named(reply.error());
  const auto* seen = reply->get_if<std::string>();
  const std::string host = !is_ours ? host_at_far_end(asked->peer) : seen != nullptr ? *seen : "";
  // It ends up in other programs' environments, so it must be nothing but an address.
  const auto address =
      Address::parse(host.find(':') == std::string::npos ? host + ":1" : "[" + host + "]:1");
  if (address && !address->is_name) co_return address->host;
  co_return named(fail(ErrorCode::unreachable, "rank {} has no direct connection", rank));
}

std::string Member::host_at_far_end(const PeerId& peer) const {
  for (const Connection& connection : transport_->connections()) {
    if (connection.peer_id != peer) continue;
    if (const auto address = Address::parse(connection.address)) return address->host;
  }
  return {};
}

Task<Result<>> Member::leave(WaitOptions wait) {
  const auto self = shared_from_this();
  const Deadline deadline(*transport_, wait);
  if (end_) co_return Result<>();
  const Life life = follower_.self().life;
  history_.add_leaver(life);
  coordinator_.detach(life, "left");
  follower_.end("this member left");
  stop({ErrorCode::closed, "this member has left"}, "the member that coordinated it left");

  // Whoever hears it passes it on to the next coordinator.
  const Value farewell = request(Kind::leave, encode(Farewell{life, history_}));
  std::vector<Contact> others;
  if (!follower_.follows_itself()) {
    auto telling =
        tell(std::vector(1, follower_.coordinator()), farewell, deadline.until(deadline.end()));
    if (co_await telling != 0) co_return Result<>();
  }
  for (const Roster* roster : history_.rosters()) {
    for (const Seat& seat : roster->seats) {
      if (!history_.left().contains(seat.contact.life)) others.push_back(seat.contact);
    }
  }
  for (int round = 0; round < kMostTellings && !others.empty(); ++round) {
    const auto first = others.end() - std::min(kToldAtOnce, std::ssize(others));
    auto telling = tell(std::vector(first, others.end()), farewell, deadline.until(deadline.end()));
    if (co_await telling != 0) break;
    others.erase(first, others.end());
  }
  co_return Result<>();
}

Task<Result<>> Member::dissolve(Value reason, WaitOptions wait) {
  const auto self = shared_from_this();
  const Deadline deadline(*transport_, wait);
  if (dissolution_) co_return Result<>();
  if (end_) co_return named(*end_);
  const Value message = request(Kind::dissolve, reason);
  const bool was_coordinating = is_coordinating();
  const bool was_running = head().is_running;
  auto dissolving = on_dissolve(std::move(reason), wait);
  co_await dissolving;
  if (!was_coordinating) {
    auto telling =
        tell(std::vector(1, follower_.coordinator()), message, deadline.until(deadline.end()));
    if (co_await telling != 0) co_return Result<>();
  } else if (was_running) {
    co_return Result<>();
  }
  // The members have no coordinator in common just now.
  auto telling = tell(directory_.known(), message, deadline.until(deadline.end()));
  co_await telling;
  co_return Result<>();
}

GroupStatus Member::status() const {
  std::string waiting_for = follower_.waiting_for();
  if (is_coordinating() && findings_.error) waiting_for += " (" + findings_.error->message + ")";
  return {transport_->now() < running_until(), follower_.ended_because(), std::move(waiting_for),
          dissolution_};
}

Result<> Member::start() {
  if (has_started_) return {};
  const auto handler = [weak = weak_from_this()](Caller caller, Value message) {
    if (const auto self = weak.lock())
      return self->on_request(std::move(caller), std::move(message));
    return Task<Result<Value>>::from_callback([](const auto& done) { done(call_cancelled()); });
  };
  if (auto served = transport_->serve(handler_of(follower_.self().life), handler); !served) {
    return served;
  }
  has_started_ = true;
  static_cast<void>(keep_polling());
  static_cast<void>(keep_searching());
  static_cast<void>(keep_reviewing());
  return {};
}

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

Task<std::size_t> Member::tell(std::vector<Contact> members, Value message, WaitOptions wait) {
  const RpcOptions options{std::min(wait.timeout, options_.patience / 4), wait.stop};
  std::vector<Task<Result<Value>>> calls;
  for (const Contact& member : members) {
    if (member.life == follower_.self().life) continue;
    calls.push_back(transport_->call(callee_of(member), handler_of(member.life), message, options));
  }
  std::size_t agreed = 0;
  for (auto& call : calls) {
    const Result<Value> reply = co_await call;
    if (reply && *reply == Value(true)) ++agreed;
  }
  co_return agreed;
}

void Member::stop(const Error& error, std::string_view reason) {
  if (end_) return;
  end_ = error;
  follower_.end(reason);
  coordinator_.resign(std::string(reason));
  directory_.withdraw();
  stopping_.request_stop();
  poll_outdated_.request_stop();
  changed();
}

void Member::changed() {
  if (on_change) on_change();
  if (std::exchange(announced_, coordinator_.news()) != coordinator_.news()) news_.notify();
  change_.notify();
}

std::int64_t Member::random_id() {
  return static_cast<std::int64_t>(transport_->random() >> 1) | 1;
}

Error Member::named(const Error& error) const {
  return error.within("group " + quote(options_.name));
}

}  // namespace hivekad::coordination::group
