#include "dhttool/run/attempts.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include <hivekad/barrier.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/group.hpp>
#include <hivekad/text.hpp>

#include "dhttool/report.hpp"
#include "dhttool/run/fields.hpp"
#include "dhttool/run/processes.hpp"

namespace hivekad::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Long enough for the others to find a seed that has come back with no peers.
constexpr Duration kGather = 10s;
constexpr Duration kSignalPeriod = 20ms;
/// A shorter wait for the others is not worth a line.
constexpr Duration kQuietWait = 2s;
constexpr std::size_t kLongestMessage = 1000;

Value to_value(const std::optional<Failure>& failure) {
  if (!failure) return {};
  return List{failure->rank, failure->status, printable(failure->message, kLongestMessage),
              failure->after.count()};
}

std::optional<Failure> to_failure(const Value& value) {
  const Fields fields(value);
  const auto rank = fields.count(0);
  const auto status = fields.count(1);
  if (!rank || !status) return std::nullopt;
  return Failure{*rank, static_cast<int>(std::clamp<std::size_t>(*status, 1, 255)),
                 printable(fields.text(2), kLongestMessage), false,
                 Duration(fields.count(3).value_or(0))};
}

/// What a launcher brings to a generation. All draw the same conclusions from these.
struct Standing {
  std::uint16_t port = 0;
  std::optional<std::size_t> first_rank;
  /// The number of the attempt that it expects, and the restarts that failures have used up.
  std::size_t attempt = 0;
  std::size_t failures = 0;
  /// The generation of its last attempt, the number of launchers in that, and how it failed here.
  std::string generation;
  std::size_t launchers = 0;
  std::optional<Failure> failure;

  Value value() const {
    return List{port,
                first_rank ? Value(*first_rank) : Value(),
                attempt,
                failures,
                generation,
                launchers,
                to_value(failure)};
  }

  static Standing of(const Value& value) {
    const Fields fields(value);
    return {static_cast<std::uint16_t>(fields.count(0).value_or(0)),
            fields.count(1),
            fields.count(2).value_or(0),
            fields.count(3).value_or(0),
            fields.text(4),
            fields.count(5).value_or(0),
            to_failure(fields.at(6))};
  }
};

/// Ranks fail when others vanish, so only the first failure counts, and only if no launcher was
/// lost.
std::optional<Failure> failure_among(const std::vector<Standing>& all) {
  std::optional<Failure> first;
  for (const Standing& one : all) {
    if (!one.failure || (first && first->after <= one.failure->after)) continue;
    const auto survivors = std::ranges::count(all, one.generation, &Standing::generation);
    if (std::cmp_equal(survivors, one.launchers)) first = one.failure;
  }
  return first;
}

/// Those who gave --first-rank get it, and the others fill the gaps in order.
Result<std::vector<RankRange>> ranges_of(const Generation& generation,
                                         const std::vector<Standing>& all) {
  std::vector<RankRange> ranges(all.size());
  std::size_t size = 0;
  for (const auto& member : generation.members) size += member.slots;
  for (const bool is_given : {true, false}) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].first_rank.has_value() != is_given) continue;
      const auto count = static_cast<std::size_t>(generation.members[i].slots);
      const RankRange range{is_given ? all[i].first_rank.value_or(0)
                                     : lowest_free(ranges, count, size).value_or(size),
                            count};
      if (range.end() > size ||
          std::ranges::any_of(ranges, std::bind_front(&RankRange::overlaps, range))) {
        return fail(ErrorCode::invalid_argument,
                    "the launchers' ranks overlap or leave a gap; check --first-rank");
      }
      ranges[i] = range;
    }
  }
  return ranges;
}

class Attempts {
 public:
  Attempts(Node& node, Group group, Supervision supervision, Duration timeout)
      : node_(node),
        group_(std::move(group)),
        supervision_(std::move(supervision)),
        timeout_(timeout) {
    standing_.first_rank = job_.first_rank;
    supervision_.is_superseded = [this] { return !group_.status().is_running; };
  }

  Result<JobOutcome> run() {
    Result<bool> is_over = false;
    while (is_over && !*is_over) is_over = attempt();
    static_cast<void>(group_.leave());
    if (!is_over) return is_over.error();
    return outcome_;
  }

 private:
  /// These return whether the job is over for this launcher.
  Result<bool> attempt() {
    const auto port = free_port();
    if (!port) return port.error();
    standing_.port = *port;
    const Result<Generation> generation = join();
    if (outcome_.signal || has_ended_elsewhere()) return true;
    if (!generation) return generation.error();

    std::vector<Standing> all;
    all.reserve(generation->members.size());
    for (const auto& member : generation->members) all.push_back(Standing::of(member.value));
    standing_.attempt = std::ranges::max(all, {}, &Standing::attempt).attempt;
    standing_.failures = std::ranges::max(all, {}, &Standing::failures).failures;
    standing_.generation = generation->id;
    standing_.launchers = all.size();
    standing_.failure.reset();
    if (const auto failure = failure_among(all)) {
      if (++standing_.failures > job_.max_restarts) return end_everywhere(failure);
      output_.notice(fmt::format("{}; restart {} of {}", failure->message, standing_.failures,
                                 job_.max_restarts));
    }
    const auto ranges = ranges_of(*generation, all);
    if (!ranges) return ranges.error();
    outcome_.restarts = standing_.attempt++;

    const auto holder = std::ranges::find(*ranges, 0, &RankRange::first) - ranges->begin();
    const auto host = group_.host_of(holder);
    if (!host) {
      output_.notice("cannot reach the launcher of rank 0: " + host.error().message);
      if (Clock::now() >= deadline_) return host.error();
      return false;
    }
    const RankRange ours = (*ranges)[generation->rank];
    const auto is_before = [&](const RankRange& it) { return it.first < ours.first; };
    return run_copies(
        {.first_rank = ours.first,
         .size = std::ranges::max(*ranges, {}, &RankRange::first).end(),
         .launcher_rank = static_cast<std::size_t>(std::ranges::count_if(*ranges, is_before)),
         .launchers = all.size(),
         .master = Master{*host, all[holder].port},
         .attempt = outcome_.restarts,
         .run = generation->id});
  }

  bool run_copies(const Placement& placement) {
    if (job_.is_shared()) {
      output_.notice(fmt::format("attempt {} has {} on {}, with rank {} first here",
                                 placement.attempt, count_of(placement.size, "rank"),
                                 count_of(placement.launchers, "host"), placement.first_rank));
    }
    const JobOutcome here = supervise(supervision_, placement);
    outcome_.signal = here.signal;
    if (here.signal) return true;
    if (here.failure && here.failure->is_final) return end_everywhere(here.failure);
    standing_.failure = here.failure;
    if (!here.failure && !here.was_superseded && have_all_succeeded(placement))
      return end_everywhere({});
    if (outcome_.signal || has_ended_elsewhere()) return true;
    if (!here.failure)
      output_.notice("the attempt has ended, since " + group_.status().ended_because);
    deadline_ = deadline_after(Clock::now(), timeout_);
    return false;
  }

  Result<Generation> join() {
    std::string reported;
    const Instant quiet_until = Clock::now() + kQuietWait;
    const WaitOptions wait{std::max(deadline_ - Clock::now(), kQuietWait)};
    return await<Generation>(
        [&](const auto& done) { group_.async_join(standing_.value(), wait, done); },
        [&] {
          std::string reason = group_.status().waiting_for;
          if (Clock::now() < quiet_until || reason == reported) return true;
          reported = std::move(reason);
          output_.notice("waiting for " + reported);
          return true;
        });
  }

  /// We stay in the generation meanwhile, since a failure elsewhere restarts our ranks too.
  bool have_all_succeeded(const Placement& placement) {
    if (placement.launchers == 1) return true;
    const BarrierOptions options{job_.name, "hivekad/succeeded/" + placement.run,
                                 static_cast<std::int64_t>(placement.launcher_rank),
                                 static_cast<std::int64_t>(placement.launchers)};
    Barrier barrier = Barrier::create(node_, options).value();
    return static_cast<bool>(await<std::vector<Value>>(
        [&](const auto& done) { barrier.async_wait({}, {kForever}, done); },
        [&] { return group_.status().is_running; }));
  }

  /// Waits for an asynchronous call, for as long as `goes_on` says and no signal asks for a stop.
  template <class T>
  Result<T> await(const auto& start, const auto& goes_on) {
    const auto promise = std::make_shared<std::promise<Result<T>>>();
    auto future = promise->get_future();
    start([promise](Result<T> result) { promise->set_value(std::move(result)); });
    while (future.wait_for(kSignalPeriod) != std::future_status::ready) {
      const auto signal = supervision_.signals.take();
      if (signal && asks_for_stop(*signal)) outcome_.signal = signal;
      if (outcome_.signal || !goes_on()) return call_cancelled();
    }
    return future.get();
  }

  bool end_everywhere(const std::optional<Failure>& failure) {
    outcome_.failure = failure;
    static_cast<void>(group_.dissolve(to_value(failure)));
    return true;
  }

  bool has_ended_elsewhere() {
    const std::optional<Value> reason = group_.status().dissolution;
    if (reason) outcome_.failure = to_failure(*reason);
    return reason.has_value();
  }

  Node& node_;
  Group group_;
  Supervision supervision_;
  const Job& job_ = supervision_.job;
  Output& output_ = supervision_.output;
  const Duration timeout_;
  Instant deadline_ = deadline_after(Clock::now(), timeout_);
  Standing standing_;
  JobOutcome outcome_;
};

}  // namespace

Result<JobOutcome> run_attempts(Node& node, Supervision supervision, Duration timeout) {
  const Job& job = supervision.job;
  auto group = Group::create(node, {.name = "dhttool run/" + job.name,
                                    .min_size = static_cast<std::int64_t>(job.min_size),
                                    .max_size = static_cast<std::int64_t>(job.size),
                                    .slots = static_cast<std::int64_t>(job.copies),
                                    .allow_minority = job.allow_minority,
                                    .gather = std::min(kGather, timeout / 2)});
  if (!group) return group.error();
  const JobSignals& signals = supervision.signals;
  signals.hold();
  auto outcome = Attempts(node, std::move(*group), std::move(supervision), timeout).run();
  signals.release();
  return outcome;
}

}  // namespace hivekad::tools
