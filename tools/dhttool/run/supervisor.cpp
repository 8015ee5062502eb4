#include "dhttool/run/supervisor.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <set>

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hivekad/errors.hpp>

#include "common/options.hpp"
#include "dhttool/run/processes.hpp"

namespace hivekad::tools {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = SubreaperReport::Kind;

/// How often to look whether a reader that was behind has caught up.
constexpr int kFullPollMilliseconds = 5;
constexpr int kSupersededPollMilliseconds = 20;
/// Wrappers such as `timeout` send one signal twice, which must not count as a second Ctrl-C.
constexpr Duration kEchoTime = std::chrono::milliseconds(500);

/// In the background, a copy that read the terminal would take what is typed for the shell.
bool may_read_input() {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return foreground < 0 || foreground == getpgrp();
}

Failure failure_of(std::size_t rank, int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    return {rank, 128 + signal, fmt::format("rank {} was killed by {}", rank, signal_name(signal))};
  }
  const int status = WEXITSTATUS(wait_status);
  return {rank, status, fmt::format("rank {} exited with status {}", rank, status)};
}

class Supervisor {
 public:
  Supervisor(const Supervision& supervision, const Placement& placement)
      : job_(supervision.job),
        placement_(placement),
        common_{.command = job_.command,
                .variables = supervision.variables,
                .is_raw = job_.is_raw,
                .subreaper = {job_.grace, supervision.open_files}},
        signals_(supervision.signals),
        output_(supervision.output),
        is_superseded_(supervision.is_superseded) {
    for (std::size_t index = 0; index < job_.copies; ++index) {
      ranks_.push_back({.number = placement.first_rank + index});
    }
  }

  JobOutcome run() {
    const auto is_busy = [this](const Rank& rank) { return rank.copy || is_due(rank); };
    while (std::ranges::any_of(ranks_, is_busy)) wait(start_next());
    return outcome_;
  }

 private:
  struct Rank {
    std::size_t number = 0;
    std::size_t restarts = 0;
    bool wants_start = true;
    bool is_running = false;
    std::unique_ptr<Copy> copy;
  };

  bool is_stopping() const {
    return outcome_.failure || outcome_.signal || outcome_.was_superseded;
  }
  bool is_due(const Rank& rank) const { return rank.wants_start && !rank.copy && !is_stopping(); }

  /// One at a time, so that signals and failures are heard while a large job starts.
  bool start_next() {
    const auto rank = std::ranges::find_if(ranks_, [this](const Rank& it) { return is_due(it); });
    // A copy's last output is taken even when there is no room, so restarts have to wait for some.
    if (rank == ranks_.end() || (rank->restarts > 0 && output_.is_full())) return false;
    CopyOptions options = common_;
    options.rank = rank->number;
    options.reads_input = rank->number == placement_.first_rank && may_read_input();
    options.variables.merge(variables_of(job_, placement_, rank->number, rank->restarts));
    auto copy = std::make_unique<Copy>(output_);
    if (const auto started = copy->start(options); !started) {
      fail_job({rank->number, 6,
                fmt::format("cannot start rank {}: {}", rank->number, started.error().message),
                true});
      return true;
    }
    rank->copy = std::move(copy);
    rank->wants_start = false;
    rank->is_running = true;
    return true;
  }

  void wait(bool has_more_to_do) {
    // Nothing wakes us when a writer has room again, for a pipe or for a restart.
    bool is_held_up = output_.is_full();
    std::vector<pollfd> events{{signals_.descriptor(), POLLIN}};
    for (const Rank& rank : ranks_) {
      if (rank.copy) std::ranges::copy(rank.copy->events(), std::back_inserter(events));
      is_held_up = is_held_up || is_due(rank);
    }
    const int idle_time = is_superseded_ ? kSupersededPollMilliseconds : -1;
    poll(events.data(), events.size(),
         has_more_to_do ? 0
         : is_held_up   ? kFullPollMilliseconds
                        : idle_time);

    // Signals first, so that a copy which got the same one from its sender is not restarted.
    while (const auto signal = signals_.take()) on_signal(*signal);
    // Likewise, a copy that failed because another host's have gone is not to blame.
    if (!is_stopping() && is_superseded_ && is_superseded_()) {
      outcome_.was_superseded = true;
      signal_all(SIGTERM);
    }
    auto next = events.begin() + 1;
    for (Rank& rank : ranks_) {
      if (!rank.copy) continue;
      Copy::Events ready;
      for (pollfd& event : ready) event = *next++;
      if (const auto report = rank.copy->handle(ready)) on_report(rank, *report);
      if (rank.copy->is_gone()) rank.copy.reset();
    }
  }

  void on_report(Rank& rank, const SubreaperReport& report) {
    switch (report.kind) {
      case Kind::started:
        break;
      case Kind::overdue:
        output_.notice(fmt::format("rank {} has not stopped, and is being killed", rank.number));
        break;
      case Kind::cannot_run:
        rank.is_running = false;
        fail_job({rank.number, report.value == ENOENT ? 127 : 126,
                  fmt::format("cannot run {}: {}", in_quotes(job_.command[0]),
                              std::strerror(report.value)),
                  true});
        break;
      case Kind::exited:
        rank.is_running = false;
        if (report.value != 0 && !is_stopping()) on_failure(rank, report.value);
        break;
    }
  }

  void on_failure(Rank& rank, int wait_status) {
    Failure failure = failure_of(rank.number, wait_status);
    failure.is_final = output_.is_closed() ||
                       (WIFSIGNALED(wait_status) && passed_on_.contains(WTERMSIG(wait_status)));
    if (!job_.restart_all && rank.restarts < job_.max_restarts && !failure.is_final) {
      rank.wants_start = true;
      ++rank.restarts;
      ++outcome_.restarts;
      output_.notice(
          fmt::format("{}; restart {} of {}", failure.message, rank.restarts, job_.max_restarts));
      return;
    }
    if (std::ranges::any_of(ranks_, &Rank::is_running)) {
      output_.notice(fmt::format("stopping the other ranks, since rank {} failed", rank.number));
    }
    fail_job(std::move(failure));
  }

  void fail_job(Failure failure) {
    if (is_stopping()) return;
    failure.after = Clock::now() - started_at_;
    outcome_.failure = std::move(failure);
    signal_all(SIGTERM);
  }

  void on_signal(int signal) {
    if (signal == SIGTSTP) {
      // SIGTSTP does nothing to a process group that has no terminal.
      signal_all(SIGSTOP);
      std::raise(SIGSTOP);
      signal_all(SIGCONT);
    } else if (!asks_for_stop(signal)) {
      passed_on_.insert(signal);
      signal_all(signal);
    } else if (!outcome_.signal) {
      outcome_.signal = signal;
      signalled_at_ = Clock::now();
      signal_all(signal);
    } else if (signal == SIGINT && Clock::now() - signalled_at_ > kEchoTime) {
      signal_all(SIGKILL);
    }
  }

  void signal_all(int signal) const {
    for (const Rank& rank : ranks_) {
      if (rank.copy) rank.copy->signal(signal);
    }
  }

  const Job& job_;
  const Placement& placement_;
  CopyOptions common_;
  const JobSignals& signals_;
  Output& output_;
  const std::function<bool()>& is_superseded_;
  std::vector<Rank> ranks_;
  JobOutcome outcome_;
  std::set<int> passed_on_;
  const Clock::time_point started_at_ = Clock::now();
  Clock::time_point signalled_at_;
};

}  // namespace

Result<rlimit> raise_file_limit(std::size_t copies) {
  constexpr std::size_t kOwnFiles = 32;
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const std::size_t needed = kOwnFiles + copies * Copy::Events().size();
  if (needed > usual.rlim_max) {
    return fail(ErrorCode::local_failure, "-n {} needs {} open files, and the hard limit is {}",
                copies, needed, usual.rlim_max);
  }
  const rlimit highest{usual.rlim_max, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &highest);
  return usual;
}

JobOutcome supervise(const Supervision& supervision, const Placement& placement) {
  return Supervisor(supervision, placement).run();
}

}  // namespace hivekad::tools
