// The barrier command.

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>

#include <hivekad/barrier.hpp>
#include <hivekad/errors.hpp>

#include "common/console.hpp"
#include "common/units.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

/// The first of these variables that has a value, or else the first of all.
std::string first_set(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return name;
  }
  return *variables.begin();
}

struct WaitAtBarrier {
  BarrierOptions barrier;
  std::optional<std::size_t> rank;
  std::optional<std::size_t> size;
  std::optional<std::string> value;
  Form form = Form::text;
  Swarm swarm{WaitOptions().timeout};

  Options options() {
    const auto parse_number = [](std::string_view text) { return parse_count(text, 0, INT64_MAX); };
    // Open MPI's come before SLURM's, since ranks of mpirun in a batch job inherit the job's.
    const Options own = {
        {"NAME", "", "The barrier's name", into(barrier.name, any_text)},
        {.name = "--rank",
         .value_name = "R",
         .help = "This process's rank, from 0 (else RANK, or Open MPI's or SLURM's)",
         .set = into(rank, parse_number),
         .environment = first_set({"RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"})},
        {.name = "--size",
         .value_name = "N",
         .help = "How many ranks there are (else WORLD_SIZE, or Open MPI's or SLURM's)",
         .set = into(size, parse_number),
         .environment = first_set({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_NTASKS"})},
        job_option(barrier.job),
        {"--round", "N", "Which use of this name it is (0)", into(barrier.round, parse_number)},
        {"--value", "VALUE", "Arrive with this, and print the values of all ranks, one a line",
         into(value, any_text)},
        ValueArgument::form_option(form),
        {"--ttl", "DURATION", "How long the arrival outlives this process (10m)",
         into(barrier.ttl, parse_duration)},
    };
    return concat({own, swarm.options()});
  }

  Result<> run(Report& report) {
    if (!rank) return fail(ErrorCode::invalid_argument, "no rank: give --rank R or set RANK");
    if (!size) return fail(ErrorCode::invalid_argument, "no size: give --size N or set WORLD_SIZE");
    barrier.rank = static_cast<std::int64_t>(*rank);
    barrier.size = static_cast<std::int64_t>(*size);
    if (auto sound = check(barrier); !sound) return sound;
    const auto ours = value ? ValueArgument::read(*value, form) : Value();
    if (!ours) return ours.error();

    auto node = swarm.join();
    if (!node) return node.error();
    Barrier gate = Barrier::create(*node, barrier).value();
    const auto values = gate.wait(*ours, {.timeout = swarm.time_left()});
    report.add({{"round", barrier.round}});
    if (!values) {
      const auto& missing = gate.missing();
      if (!missing.empty()) report.add({{"missing", List(missing.begin(), missing.end())}});
      return values.error();
    }
    report.add({{"values", List(values->begin(), values->end())}});
    if (report.is_json() || !value) return {};
    for (const Value& theirs : *values) print_value_on_one_line(theirs);
    return {};
  }
};

}  // namespace

Command barrier_command(Report& report) {
  return command_of<WaitAtBarrier>("barrier", "Wait until all ranks of a job have arrived",
                                   R"x(  dhttool run -n 4 -- dhttool barrier start
  dhttool barrier step --rank 2 --size 4 --job run-17 --round 120
  dhttool barrier hosts --value "$(hostname)")x",
                                   report);
}

}  // namespace hivekad::tools
