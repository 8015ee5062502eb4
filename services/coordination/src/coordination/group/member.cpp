// A member's public calls. member_following.cpp and member_serving.cpp have its background work.

#include "coordination/group/member.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/address.hpp>

namespace hivekad::coordination::group {
namespace {

/// A leaver tells this many at a time, until one has heard it.
constexpr std::ptrdiff_t kToldAtOnce = 3;
constexpr int kMostTellings = 3;

std::string averaging_handler_of(Life life) {
  return handler_of(life) + "/average";
}

std::vector<averaging::Destination> destinations_of(const std::vector<Contact>& members) {
  std::vector<averaging::Destination> destinations;
  destinations.reserve(members.size());
  for (const Contact& it : members) {
    destinations.push_back({callee_of(it), averaging_handler_of(it.life)});
  }
  return destinations;
}

}  // namespace

Member::Member(std::shared_ptr<Transport> transport, GroupOptions options)
    : transport_(std::move(transport)),
      options_(std::move(options)),
      follower_({random_id(), transport_->self(), transport_->addresses()}, options_, history_),
      coordinator_(follower_.self().life, options_, history_),
      directory_(*transport_, options_, history_, stopping_.get_token()),
      averager_(std::make_shared<averaging::Averager>(transport_, options_.patience)),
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
    averager_->begin_generation(generation, destinations_of(follower_.taken()));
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

Task<Result<>> Member::average(std::vector<Tensor> tensors, AverageOptions options,
                               WaitOptions wait) {
  const auto self = shared_from_this();
  if (end_) co_return named(*end_);
  auto running = averager_->average(std::move(tensors), std::move(options), std::move(wait));
  const Result<> outcome = co_await running;
  co_return outcome ? outcome : named(outcome.error());
}

Task<Result<>> Member::skip_round(std::string reason, WaitOptions /*wait*/) {
  averager_->skip_round(std::move(reason));
  co_return Result<>();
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
  if (auto served = averager_->serve(averaging_handler_of(follower_.self().life)); !served) {
    return served;
  }
  has_started_ = true;
  static_cast<void>(keep_polling());
  static_cast<void>(keep_searching());
  static_cast<void>(keep_reviewing());
  return {};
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
  averager_->close();
}

void Member::changed() {
  if (running_until() == Instant()) averager_->end_generation(follower_.ended_because());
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
