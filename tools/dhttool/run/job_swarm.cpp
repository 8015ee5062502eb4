#include "dhttool/run/job_swarm.hpp"

#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <hivekad/errors.hpp>

#include "common/units.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kRetryPause = std::chrono::milliseconds(250);
/// A seed that comes back must be found before it decides that it is the job's first launcher.
constexpr Duration kSeedRetry = std::chrono::seconds(1);
/// A job's launchers stop together, so there may be nobody to take the records.
constexpr Duration kHandOverTime = std::chrono::seconds(2);

}  // namespace

JobSwarm::JobSwarm(NodeOptions options, Duration timeout, const Job& job, Output& output)
    : options_(std::move(options)), timeout_(timeout), job_(job), output_(output) {}

Result<> JobSwarm::start() {
  is_seed_ = !options_.listen.empty();
  const bool is_holder = is_seed_ || options_.initial_peers.empty() || job_.restart_all;
  // Launchers call each other.
  if (!is_seed_ && (is_holder || job_.is_shared())) options_.listen = NodeOptions().listen;
  options_.client_only = !is_holder;
  if (job_.restart_all) {
    options_.seed_retry = kSeedRetry;
    options_.stop_timeout = kHandOverTime;
  }
  options_.wait_for_join = false;
  auto node = Node::start(options_);
  if (!node) return node.error();
  node_ = std::move(*node);
  if (!options_.log) {  // The log has these warnings too.
    warn_if_exposed(options_.swarm_key_file);
    warn_if_exposed(options_.identity_file);
  }
  if (is_seed_) {
    for (const std::string& address : node_->addresses()) {
      output_.notice("others can join with --peer " + address);
    }
  }
  return {};
}

Result<> JobSwarm::join() {
  const auto deadline = Clock::now() + timeout_;
  const std::string timeout = format_seconds(to_seconds(timeout_));
  for (bool is_first_try = true;; is_first_try = false) {
    auto joined = node_->join({.timeout = std::max(deadline - Clock::now(), kRetryPause)});
    if (joined) return joined;
    const Error& error = joined.error();
    if (error.code == ErrorCode::refused || error.code == ErrorCode::local_failure) return joined;
    if (Clock::now() >= deadline) {
      return fail(ErrorCode::unreachable, "no peer after {}: {}", timeout, error.message);
    }
    if (is_first_try) {
      output_.notice(fmt::format("waiting up to {} for a peer: {}", timeout, error.message));
    }
    std::this_thread::sleep_for(kRetryPause);
  }
}

Variables JobSwarm::variables() const {
  std::vector<std::string> peers;
  if (!options_.client_only) peers = node_->addresses();
  peers.insert(peers.end(), options_.initial_peers.begin(), options_.initial_peers.end());
  Variables variables{{"HIVEKAD_PEERS", fmt::format("{}", fmt::join(peers, ","))}};
  if (!options_.swarm_key_file.empty()) {
    // A copy may change its working directory.
    variables["HIVEKAD_SWARM_KEY_FILE"] = std::filesystem::canonical(options_.swarm_key_file);
  }
  return variables;
}

}  // namespace hivekad::tools
