#include "common/command_line.hpp"
#include "common/console.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/daemon_config.hpp"
#include "dhttool/run/subreaper.hpp"
#include "main/programs.hpp"

namespace hivekad::tools {
namespace {

constexpr const char* kExamples = R"(  export HIVEKAD_PEERS=127.0.0.1:4001
  dhttool store greeting hello --ttl 1h
  dhttool get greeting
  dhttool get model.safetensors --key-as schema --json
  dhttool --config /etc/hivekad/dhtnode.conf status
  dhttool store --help

Exit status: 0 done, 1 no such record, 2 bad usage or input, 3 no peer reached,
4 timed out, 5 refused, 6 a local failure.)";

Result<> run(const std::vector<std::string>& arguments) {
  Report report;
  const Command program{
      .name = "dhttool",
      .summary = "Stores, reads and inspects the records of a hivekad swarm.",
      .examples = kExamples,
      .options = {report.json_option(),
                  {"--config", "FILE",
                   "A dhtnode's config file, which says how to reach that node and its swarm"}},
      .subcommands = {id_command(report),       schema_command(report), store_command(report),
                      remove_command(report),   get_command(report),    holders_command(report),
                      keys_command(report),     call_command(report),   keygen_command(report),
                      identity_command(report), serve_command(report),  offers_command(report),
                      fetch_command(report),    watch_command(report),  barrier_command(report),
                      emit_command(report),     listen_command(report), run_command(report),
                      status_command(report),   peers_command(report),  map_command(report),
                      doctor_command(report),   export_command(report), import_command(report),
                      salvage_command(report)},
      .apply_config = apply_daemon_config,
  };
  const Result<> outcome = run_command_line(program, arguments);
  report.finish(outcome);
  return outcome;
}

}  // namespace

int dhttool_main(int argc, char** argv) {
  if (argc > 1 && argv[0] == kSubreaperName) return run_subreaper(argv + 1);
  return run_main("dhttool", [&] { return run({argv + 1, argv + argc}); });
}

}  // namespace hivekad::tools
