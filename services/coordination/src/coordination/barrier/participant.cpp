#include "coordination/barrier/participant.hpp"

#include <string>
#include <utility>

namespace hivekad::coordination {
namespace {

constexpr std::size_t kMostRangesNamed = 20;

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
  Round& round = round_ ? *round_ : round_.emplace(transport_, options_, number_, state_);
  round.bring(std::move(value));
  const Result<> outcome = co_await run_round(round, wait);
  is_waiting_ = false;
  if (!outcome) {
    co_return outcome.error().within(
        fmt::format("barrier {}, round {}", quote(options_.name), number_.load()));
  }
  std::vector<Value> values = round.take_values();
  state_ = round.next_state();
  round_.reset();
  ++number_;
  co_return values;
}

Task<Result<>> Participant::run_round(Round& round, WaitOptions wait) {
  const auto has_timed_out = [](const Result<>& outcome) {
    return !outcome && outcome.error().code == ErrorCode::timed_out;
  };
  const unsigned confirmations = round.confirmations();
  Deadline deadline(transport_, wait);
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
