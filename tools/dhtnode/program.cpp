#include <csignal>
#include <future>

#include <fmt/format.h>
#include <unistd.h>

#include <hivekad/key_files.hpp>
#include <hivekad/node.hpp>

#include "common/command_line.hpp"
#include "common/console.hpp"
#include "common/log_limit.hpp"
#include "common/logging.hpp"
#include "common/signals.hpp"
#include "dhtnode/admin/admin.hpp"
#include "dhtnode/reports.hpp"
#include "dhtnode/settings.hpp"
#include "main/programs.hpp"

namespace hivekad::tools {
namespace {

constexpr const char* kExamples = R"(  dhtnode --listen 4001 --data-dir state --admin 4080
  dhtnode --listen 127.0.0.1:0 --peer 127.0.0.1:4001
  dhtnode --listen 4001 --announce /dns4/seed.example.org/tcp/4001 --data-dir state
  dhtnode --host_maddrs /ip4/0.0.0.0/tcp/31337 --identity_path seed.id
  dhtnode --config dhtnode.conf --check

Prints its addresses once it accepts connections. SIGINT or SIGTERM stops it, once
other nodes have its records. A second signal stops it at once.)";

/// Gives the name of the signal that ended it.
std::string_view run_until_signal(Node& node, std::optional<Duration> refresh_period,
                                  const StopSignals& signals, const LogSink& log) {
  for (;;) {
    if (refresh_period) {
      log_status(node.status(), log);
      // One lookup, as hivemind-dht makes. The whole table is refreshed on its own schedule.
      node.async_get(Id::random(), {.latest = true}, {});
    }
    if (const auto name = signals.wait(refresh_period.value_or(std::chrono::days(1)))) return *name;
  }
}

StopResult stop_until_next_signal(Node& node, const StopSignals& signals, const LogSink& log) {
  // The end of the stop wakes this thread as a second signal would.
  node.async_stop([] { kill(getpid(), SIGTERM); });
  for (Duration pause = std::chrono::seconds(1); !signals.wait(pause); pause *= 2) {
    log(LogLevel::info,
        "stopping, once other nodes have the records; a second signal cuts that short");
  }
  return node.stop({.timeout = Duration::zero()});
}

Result<> serve(const DaemonSettings& settings) {
  const StopSignals signals;
  NodeOptions options = settings.node;
  if (!settings.identity_path.empty()) {
    const auto identity = load_or_create_identity(settings.identity_path, KeyType::rsa);
    if (!identity) return identity.error();
    options.identity_file = settings.identity_path;
  }
  const LogSink log = standard_error_log(options.log_level, settings.log_format);
  options.log = limited(log);
  auto node = Node::start(options);
  if (!node) return node.error();
  const auto admin = settings.admin.empty() ? std::unique_ptr<admin::Admin>()
                                            : admin::Admin::start(*node, settings, options.log);
  if (!admin) return admin.error();

  log(LogLevel::info, fmt::format("dhtnode {} is running as peer {}, node {}", version(),
                                  node->peer_id().to_string(), node->node_id().hex()));
  if (options.data_dir.empty()) {
    log(LogLevel::warning, "no --data-dir: all is in memory, and is lost when this node stops");
  }
  warn_if_open(options, log);
  const auto addresses = node->addresses();
  log_addresses(addresses, log);
  for (const std::string& address : addresses) print_line(address);
  // Whoever started us needs the addresses, and with port 0 has no other way to learn them.
  if (auto flushed = flush_output(); !flushed) return flushed;

  // Any other failure to join may pass, and the node keeps trying. Its twin would go on answering
  // for it, though, so it must not stay up.
  std::promise<Result<>> first_join;
  node->async_join({}, [&](Result<> joined) {
    const bool is_fatal = !joined && joined.error().code == ErrorCode::local_failure;
    first_join.set_value(is_fatal ? std::move(joined) : Result<>());
    if (is_fatal) kill(getpid(), SIGTERM);
  });

  const std::string_view signal = run_until_signal(*node, settings.refresh_period, signals, log);
  const StopResult stopped = stop_until_next_signal(*node, signals, log);
  if (auto joined = first_join.get_future().get(); !joined) return joined;
  log(LogLevel::info, fmt::format("stopped on {}", signal));
  return stopped ? Result<>() : *stopped.error;
}

Result<> run(const std::vector<std::string>& arguments) {
  DaemonSettings settings;
  const auto start = [&]() -> Result<> {
    if (auto completed = complete(settings); !completed) return completed;
    if (!settings.check_only) return serve(settings);
    if (const auto& file = settings.node.swarm_key_file; !file.empty()) {
      if (auto sound = check_swarm_key_file(file); !sound) return sound;
    }
    print(describe(settings));
    return {};
  };
  return run_command_line(
      {"dhtnode", "Runs a node of a hivekad swarm. Defaults are in parentheses.", kExamples,
       daemon_options(settings), start},
      arguments);
}

}  // namespace

int dhtnode_main(int argc, char** argv) {
  return run_main("dhtnode", [&] { return run({argv + 1, argv + argc}); });
}

}  // namespace hivekad::tools
