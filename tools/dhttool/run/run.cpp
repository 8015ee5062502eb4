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
#include "dhttool/run/attempts.hpp"
#include "dhttool/run/job_swarm.hpp"
#include "dhttool/run/launchers.hpp"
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

JobOutcome run_copies(const Supervision& supervision, const Placement& placement) {
  supervision.signals.hold();
  JobOutcome outcome = supervise(supervision, placement);
  supervision.signals.release();
  return outcome;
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
        {"--first-rank", "RANK", "The rank of the first copy here (as the launchers agree)",
         into(job.first_rank, count_between(0, kMaxJobSize - 1))},
        {"--max-restarts", "N",
         "How many restarts each copy has, or with --restart-all the job (0)",
         into(job.max_restarts, count_between(0, kMaxRestarts))},
        {"--restart-all", "",
         "After a failure or the loss of a host, restart all ranks on all hosts",
         into(job.restart_all, parse_bool)},
        {"--min-size", "N", "Go on with as few ranks as this; implies --restart-all (as --size)",
         into(job.min_size, count_between(1, kMaxJobSize))},
        {"--allow-minority", "", "Go on without most hosts, even if they may be running elsewhere",
         into(job.allow_minority, parse_bool)},
        {"--grace", "DURATION", "How long a copy may take to stop before it is killed (10s)",
         into(job.grace, parse_duration)},
        {"--raw", "", "Let the copies write to our output themselves, with no prefix",
         into(job.is_raw, parse_bool)},
        {"--timeout", "DURATION", "How long to wait for a peer, or for other launchers (1m)",
         into(timeout, parse_duration)},
        {"--log-level", "LEVEL", "debug, info, warning or error (no log)",
         into(log_level, parse_log_level)},
    };
    Options joining = concat({address_options(node, ""),
                              {relay_service_option(node.relay)},
                              node_flags(node),
                              {identity_option(node)}});
    for (Option& option : joining) option.list_name.clear();
    std::ranges::find(joining, "--listen", &Option::name)->help =
        "Hold records for other hosts too, at this multiaddr, HOST:PORT or PORT";
    return concat({own, joining});
  }

  Result<> check(const Report& report) const {
    constexpr ErrorCode kBad = ErrorCode::invalid_argument;
    if (job.command[0].empty()) return fail(kBad, "COMMAND is empty");
    if (const std::size_t last = job.first_rank.value_or(0) + job.copies - 1; last >= job.size) {
      return fail(kBad, "rank {} is out of range: a job of --size {} has ranks 0 to {}", last,
                  job.size, job.size - 1);
    }
    if (job.min_size > job.size) {
      return fail(kBad, "--min-size {} is more than --size {}", job.min_size, job.size);
    }
    if (job.min_size < job.size && job.first_rank) {
      return fail(kBad, "--first-rank and --min-size exclude each other, since ranks then change");
    }
    if (job.allow_minority && job.min_size == job.size) {
      return fail(kBad, "--allow-minority needs a --min-size below --size");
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

    const Supervision supervision{job, swarm.variables(), *open_files, signals, output};
    if (job.restart_all) return run_attempts(swarm.node(), supervision, timeout);
    if (!job.is_shared()) {
      const auto placement = placement_of_whole(job);
      if (!placement) return placement.error();
      return run_copies(supervision, *placement);
    }
    Launchers launchers(swarm.node(), job, timeout, output);
    const auto placement = launchers.enter();
    if (!placement) return placement.error();
    JobOutcome outcome = run_copies(supervision, *placement);
    const bool has_succeeded = !outcome.failure && !outcome.signal;
    launchers.leave(has_succeeded);
    if (has_succeeded && swarm.is_seed()) launchers.wait_for_others();
    return outcome;
  }

  Result<> run(Report& report) {
    if (job.size == 0) job.size = job.copies;
    job.restart_all = job.restart_all || job.min_size != 0;
    if (job.min_size == 0) job.min_size = job.size;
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
  dhttool run -n 4 --job j7 --size 8 --peer host-a:4001 -- ./worker
  dhttool run -n 4 --job j8 --size 12 --min-size 8 --listen 4001 --peer host-a:4001 -- ./worker

Each copy gets torchrun's variables, such as RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, and
HIVEKAD_JOB, HIVEKAD_PEERS and HIVEKAD_RESTARTS. The exit status is that of the first copy to fail
for good.)",
                            report);
}

}  // namespace hivekad::tools
