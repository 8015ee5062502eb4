// The launcher's command line, and the order of a launch.

#include <algorithm>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/logging.hpp"
#include "common/node_flags.hpp"
#include "common/signals.hpp"
#include "common/units.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/run/job_swarm.hpp"
#include "dhttool/run/supervisor.hpp"

namespace hivekad::tools {
namespace {

constexpr std::size_t kMaxCopies = 4096;
constexpr std::size_t kMaxRestarts = 1'000'000;

auto count_between(std::size_t least, std::size_t most) {
  return [=](std::string_view text) { return parse_count(text, least, most); };
}

Result<std::string> parse_job_name(const std::string& text) {
  if (trim(text).empty()) return fail(ErrorCode::invalid_argument, "the name is empty");
  if (!is_utf8(text)) return fail(ErrorCode::invalid_argument, "{} is not UTF-8", in_quotes(text));
  return text;
}

struct Launch {
  Job job;
  NodeOptions node{.listen = {}};
  Duration timeout = std::chrono::minutes(1);
  std::optional<LogLevel> log_level;

  Options options() {
    const Options own = {
        {.name = "COMMAND",
         .help = "The program and its arguments, which no shell reads",
         .set = onto(job.command, any_text),
         .repeatable = true,
         .ends_options = true},
        {.name = "-n",
         .value_name = "N",
         .help = "How many copies to run here",
         .set = into(job.copies, count_between(1, kMaxCopies)),
         .required = true},
        {"--job", "NAME", "The job's name (a random one)", into(job.name, parse_job_name)},
        {"--size", "N", "How many ranks the job has on all hosts (as -n)",
         into(job.size, count_between(1, kMaxJobSize))},
        {"--first-rank", "RANK", "The rank of the first copy here (0)",
         into(job.first_rank, count_between(0, kMaxJobSize - 1))},
        {"--max-restarts", "N", "How often each copy may be restarted after a failure (0)",
         into(job.max_restarts, count_between(0, kMaxRestarts))},
        {"--grace", "DURATION", "How long a copy may take to stop before it is killed (10s)",
         into(job.grace, parse_duration)},
        {"--raw", "", "Let the copies write to our output themselves, with no prefix",
         into(job.is_raw, parse_bool)},
        {"--timeout", "DURATION", "How long to wait for a peer, or for a launcher to appear (1m)",
         into(timeout, parse_duration)},
        {"--log-level", "LEVEL", "debug, info, warning or error (no log)",
         into(log_level, parse_log_level)},
    };
    Options joining =
        concat({address_options(node, ""), {relay_service_option(node.relay)}, node_flags(node)});
    // Each copy has a new identity, which no list could name.
    std::erase_if(joining, [](const Option& option) { return option.name == "--allow"; });
    for (Option& option : joining) option.list_name.clear();
    std::ranges::find(joining, "--listen", &Option::name)->help =
        "Hold records for other hosts too, at this multiaddr, HOST:PORT or PORT";
    return concat({own, joining});
  }

  Result<> check(const Report& report) const {
    constexpr ErrorCode kBad = ErrorCode::invalid_argument;
    if (job.command[0].empty()) return fail(kBad, "COMMAND is empty");
    if (const std::size_t last = job.first_rank + job.copies - 1; last >= job.size) {
      return fail(kBad, "rank {} is out of range: a job of --size {} has ranks 0 to {}", last,
                  job.size, job.size - 1);
    }
    if (job.is_shared() && job.name.empty()) {
      return fail(kBad, "a job with ranks elsewhere needs --job, the same for all its launchers");
    }
    if (job.is_shared() && node.initial_peers.empty() && node.listen.empty()) {
      return fail(kBad, "a job with ranks elsewhere needs --peer, or --listen on its seed");
    }
    if (!node.announce.empty() && node.listen.empty()) {
      return fail(kBad, "--announce needs --listen");
    }
    if (job.is_raw && report.is_json()) return fail(kBad, "--raw and --json exclude each other");
    if (std::error_code unknown; std::filesystem::is_other(node.swarm_key_file, unknown)) {
      return fail(kBad, "--swarm-key: every copy has to read it, so it must be a regular file");
    }
    return {};
  }

  Result<JobOutcome> launch(const JobSignals& signals, Output& output) {
    if (log_level) {
      node.log_level = *log_level;
      node.log = [&output](LogLevel level, std::string_view line) {
        output.notice(fmt::format("{}: {}", name_of(level), line));
      };
    }
    const auto open_files = raise_file_limit(job.copies);
    if (!open_files) return open_files.error();
    JobSwarm swarm(node, timeout, job, output);
    const Result<> started = swarm.start();
    signals.release();
    if (!started) return started.error();
    if (const auto joined = swarm.join(); !joined) return joined.error();

    signals.hold();
    JobOutcome outcome = supervise(job, swarm.variables(), *open_files, signals, output);
    signals.release();

    swarm.leave();
    if (!outcome.failure && !outcome.signal) swarm.stay_for_others();
    return outcome;
  }

  Result<> run(Report& report) {
    if (job.size == 0) job.size = job.copies;
    if (auto checked = check(report); !checked) return checked;
    if (job.name.empty()) job.name = "job-" + Id::random().hex().substr(0, 16);

    const JobSignals signals;
    Output output(report.is_json());
    const auto outcome = launch(signals, output);
    if (outcome && outcome->signal) {
      if (outcome->failure) output.notice(outcome->failure->message);
      static_cast<void>(output.flush(job.grace));
      die_of(*outcome->signal);
    }
    Result<> flushed = output.flush(kForever);
    if (!outcome) return outcome.error();
    report.add({{"job", job.name}, {"restarts", outcome->restarts}});
    if (!outcome->failure) return flushed;
    const Failure& failure = *outcome->failure;
    report.add({{"failed_rank", failure.rank}, {"status", failure.status}});
    set_failure_status(failure.status);
    return Error{ErrorCode::local_failure, failure.message};
  }
};

}  // namespace

Command run_command(Report& report) {
  return command_of<Launch>("run", "Run copies of a command as the ranks of one job",
                            R"(  dhttool run -n 4 -- python3 train.py --epochs 3
  dhttool run -n 4 --max-restarts 3 -- ./worker
  dhttool run -n 4 --job j7 --size 8 --listen 4001 -- ./worker
  dhttool run -n 4 --job j7 --size 8 --first-rank 4 --peer host-a:4001 -- ./worker

Each copy gets RANK, LOCAL_RANK, WORLD_SIZE, LOCAL_WORLD_SIZE, HIVEKAD_JOB, HIVEKAD_PEERS and
HIVEKAD_RESTARTS. The exit status is that of the first copy to fail for good.)",
                            report);
}

}  // namespace hivekad::tools
