#include <csignal>
#include <future>

#include <fmt/core.h>
#include <unistd.h>

#include <hivekad/node.hpp>

#include "common/command_line.hpp"
#include "common/console.hpp"
#include "common/logging.hpp"
#include "dhtnode/settings.hpp"

namespace hivekad::tools {
namespace {

constexpr const char* kExamples = R"(  dhtnode --listen 4001 --data-dir state
  dhtnode --listen 127.0.0.1:0 --peer 127.0.0.1:4001
  dhtnode --listen 4001 --announce /dns4/seed.example.org/tcp/4001 --data-dir state
  dhtnode --config dhtnode.conf --check

Prints its addresses once it accepts connections. SIGINT or SIGTERM stops it.)";

/// Holds SIGINT and SIGTERM back until wait(). It must be made before any thread, so that all
/// threads inherit the mask.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  /// The name of the signal that came.
  std::string_view wait() const {
    int number = 0;
    sigwait(&signals_, &number);
    return number == SIGINT ? "SIGINT" : "SIGTERM";
  }

 private:
  sigset_t signals_{};
};

Result<> serve(NodeOptions options) {
  const StopSignals signals;
  const LogSink log = standard_error_log(options.log_level);
  options.log = log;
  auto node = Node::start(options);
  if (!node) return node.error();

  log(LogLevel::info, fmt::format("dhtnode {} is running as peer {}, node {}", version(),
                                  node->peer_id().to_string(), node->node_id().hex()));
  if (options.data_dir.empty()) {
    log(LogLevel::warning, "no --data-dir: all is in memory, and is lost when this node stops");
  }
  for (const std::string& address : node->addresses()) print_line(address);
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

  const std::string_view signal = signals.wait();
  node->stop();
  if (auto joined = first_join.get_future().get(); !joined) return joined;
  log(LogLevel::info, fmt::format("stopped on {}", signal));
  return {};
}

Result<> run(const std::vector<std::string>& arguments) {
  DaemonSettings settings;
  const auto start = [&]() -> Result<> {
    if (auto completed = complete(settings); !completed) return completed;
    if (!settings.check_only) return serve(settings.node);
    print(describe(settings));
    return {};
  };
  return run_command_line(
      {"dhtnode", "Runs a node of a hivekad swarm. Defaults are in parentheses.", kExamples,
       daemon_options(settings), start},
      arguments);
}

}  // namespace
}  // namespace hivekad::tools

int main(int argc, char** argv) {
  using namespace hivekad::tools;
  return run_main("dhtnode", [&] { return run({argv + 1, argv + argc}); });
}
