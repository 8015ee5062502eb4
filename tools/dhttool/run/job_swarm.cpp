#include "dhttool/run/job_swarm.hpp"

#include <thread>

#include <fmt/format.h>

#include <hivekad/errors.hpp>

#include "common/units.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kRetryPause = std::chrono::milliseconds(250);

}  // namespace

JobSwarm::JobSwarm(NodeOptions options, Duration timeout, const Job& job, Output& output)
    : options_(std::move(options)), timeout_(timeout), job_(job), output_(output) {}

Result<> JobSwarm::start() {
  const bool is_for_others = !options_.listen.empty();
  if (!is_for_others && options_.initial_peers.empty()) options_.listen = NodeOptions().listen;
  options_.wait_for_join = false;
  auto node = Node::start(options_);
  if (!node) return node.error();
  node_ = std::move(*node);
  if (!options_.log) warn_if_exposed(options_.swarm_key_file);  // the log has this warning too
  if (is_for_others) {
    for (const std::string& address : node_->addresses()) {
      output_.notice("others can join with --peer " + address);
    }
  }
  return {};
}

Result<> JobSwarm::join() {
  if (auto joined = wait_for_peer(); !joined) return joined;
  if (!job_.is_shared()) return {};
  return launchers_.emplace(*node_, job_, output_).enter();
}

Result<> JobSwarm::wait_for_peer() {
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
  if (!options_.listen.empty()) peers = node_->addresses();
  peers.insert(peers.end(), options_.initial_peers.begin(), options_.initial_peers.end());
  Variables variables{{"HIVEKAD_PEERS", fmt::format("{}", fmt::join(peers, ","))}};
  if (!options_.swarm_key_file.empty()) {
    // A copy may change its working directory.
    variables["HIVEKAD_SWARM_KEY_FILE"] = std::filesystem::canonical(options_.swarm_key_file);
  }
  return variables;
}

void JobSwarm::leave() {
  if (launchers_) launchers_->leave();
}

void JobSwarm::stay_for_others() {
  if (launchers_ && !options_.listen.empty()) launchers_->wait_for_others(timeout_);
}

}  // namespace hivekad::tools
