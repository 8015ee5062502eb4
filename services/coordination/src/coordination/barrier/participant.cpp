#include "coordination/barrier/participant.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace hivekad::coordination {
namespace {

constexpr std::size_t kMostRangesNamed = 20;
/// An offer is lost with either of two processes, so a rank that has waited this long for the
/// gatherer also stores its arrival.
constexpr Duration kUnstoredFor = std::chrono::milliseconds(50);

/// "1, 5-9, 12".
std::string as_ranges(const std::vector<std::int64_t>& ranks) {
  std::string text;
  for (std::size_t first = 0, ranges = 0; first < ranks.size(); ++ranges) {
    if (ranges == kMostRangesNamed) return text + fmt::format(" and {} more", ranks.size() - first);
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ", ", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace

Participant::Participant(Transport& transport, BarrierOptions options, LauncherRun run)
    : transport_(transport),
      options_(std::move(options)),
      state_{std::move(run), static_cast<Life>(transport.random() >> 1)},
      shortcut_(transport, options_),
      number_(options_.round),
      background_ended_(transport) {}

Task<Result<std::vector<Value>>> Participant::wait(Value value, WaitOptions wait) {
  if (std::exchange(is_waiting_, true)) {
    co_return fail(ErrorCode::invalid_argument, "another call is waiting at this barrier");
  }
  missing_.clear();
  if (background_) {
    // A copy, since the background task may end and reset the original during the request.
    std::stop_source(*background_).request_stop();
    auto ending = background_ended_.wait([this] { return !background_; }, {kForever});
    static_cast<void>(co_await ending);
  }
  const bool is_new_round = !round_;
  std::optional<Offer> offer;
  if (is_new_round) {
    if (!shortcut_.is_agreed()) state_.gatherer = shortcut_.serve();
    state_.can_offer =
        !state_.expects_predecessor && shortcut_.is_usable() && is_small(value, options_.size);
    if (state_.can_offer && shortcut_.is_agreed() && wait.timeout > Duration::zero()) {
      offer = {number_, {{options_.rank, state_.digest.value(), value}}};
    }
    round_.emplace(transport_, options_, number_, state_);
  }
  Round& round = *round_;
  round.bring(std::move(value));
  Deadline deadline(transport_, wait);
  bool was_gathered = false;
  if (is_new_round) was_gathered = co_await try_shortcut(round, std::move(offer), deadline);
  Result<> outcome;
  if (!was_gathered) outcome = co_await run_round(round, deadline, wait);
  is_waiting_ = false;
  if (!outcome) {
    co_return outcome.error().within(
        fmt::format("barrier {}, round {}", quote(options_.name), number_.load()));
  }
  std::vector<Value> values = round.take_values();
  if (auto company = round.take_company()) shortcut_.adopt(std::move(*company));
  state_ = round.next_state();
  round_.reset();
  ++number_;
  co_return values;
}

Task<bool> Participant::try_shortcut(Round& round, std::optional<Offer> offer, Deadline& deadline) {
  if (!offer) {
    shortcut_.decline(number_);
    co_return false;
  }
  // Half of a short timeout is left for the DHT, which tells who is missing.
  const WaitOptions wait =
      deadline.until(transport_.now() + std::min(Gatherer::kPatience, deadline.timeout() / 2));
  auto offering = shortcut_.offer(std::move(*offer), wait);
  std::stop_source answered;
  auto arriving = arrive_if_slow(round, {wait.timeout, answered.get_token()});
  auto values = co_await offering;
  answered.request_stop();
  static_cast<void>(co_await arriving);
  if (values && *values) {
    round.accept(std::move(**values));
    co_return true;
  }
  if (values) co_return false;
  shortcut_.decline(number_);
  // Rank 0 may have stored the outcome and exited, before its reply had left.
  if (values.error().code == ErrorCode::cancelled || !deadline.allows_step()) co_return false;
  co_return co_await round.look(deadline);
}

Task<Result<>> Participant::arrive_if_slow(Round& round, WaitOptions wait) {
  Deadline deadline(transport_, wait);
  auto sleeping = transport_.sleep({kUnstoredFor, wait.stop});
  if (const Result<> slept = co_await sleeping; !slept) co_return slept;
  co_return co_await round.arrive(deadline);
}

Task<Result<>> Participant::run_round(Round& round, Deadline& deadline, WaitOptions wait) {
  const auto has_timed_out = [](const Result<>& outcome) {
    return !outcome && outcome.error().code == ErrorCode::timed_out;
  };
  const unsigned confirmations = round.confirmations();
  Result<> outcome = co_await round.run(deadline, Round::Mode::waiting);
  // A single try has found all ranks there. Their confirmations are one more step of that try.
  if (has_timed_out(outcome) && wait.timeout <= Duration::zero() &&
      round.confirmations() > confirmations) {
    Deadline step(transport_, {Deadline::kSingleTry, wait.stop});
    outcome = co_await round.run(step, Round::Mode::waiting);
  }
  if (outcome) static_cast<void>(co_await round.note_leaving(deadline));
  if (!has_timed_out(outcome)) co_return outcome;
  missing_ = round.missing();
  co_return deadline.timed_out(fmt::format("with {} of {} ranks; missing: {}",
                                           options_.size - std::ssize(missing_), options_.size,
                                           as_ranges(missing_)));
}

Task<Result<>> Participant::stay_in_round(WaitOptions wait) {
  if (!round_ || is_waiting_ || background_) co_return Result<>();
  Round& round = *round_;
  const service::EitherStop stop(wait.stop, background_.emplace().get_token());
  Deadline deadline(transport_, {wait.timeout, stop.token()});
  Result<> outcome = co_await round.run(deadline, Round::Mode::background);
  background_.reset();
  background_ended_.notify();
  co_return outcome;
}

}  // namespace hivekad::coordination
