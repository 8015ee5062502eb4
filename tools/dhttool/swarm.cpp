#include "dhttool/swarm.hpp"

#include <algorithm>
#include <cstdlib>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/node_options.hpp>

#include "common/console.hpp"
#include "common/logging.hpp"
#include "common/node_flags.hpp"
#include "common/units.hpp"

namespace hivekad::tools {

Options Swarm::options() {
  const auto set_log = [this](const std::string& text) -> Result<> {
    auto set = into(node_.log_level, parse_log_level)(text);
    if (set) node_.log = standard_error_log(node_.log_level);
    return set;
  };
  const Options own = {
      identity_option(node_),
      {"--timeout", "DURATION",
       fmt::format("Give up after this long, joining included ({})",
                   timeout_ == kForever ? "never" : format_seconds(to_seconds(timeout_))),
       into(timeout_, parse_duration)},
      {"--log-level", "LEVEL", "debug, info, warning or error (no log)", set_log},
  };
  return concat({node_flags(node_), own});
}

Options Swarm::listening_options() {
  listens_ = true;
  return concat({address_options(node_, "where the swarm is"),
                 auto_relay_options(node_.relay),
                 {relay_service_option(node_.relay)},
                 options()});
}

bool Swarm::has_peer_flag() const {
  std::vector<std::string> inherited;
  const char* listed = std::getenv("HIVEKAD_PEERS");
  for (const std::string& text : split_list(listed != nullptr ? listed : "")) {
    if (auto address = parse_address(text)) inherited.push_back(std::move(*address));
  }
  return node_.initial_peers != inherited;
}

Result<NodeOptions> Swarm::settings() {
  if (node_.initial_peers.empty()) {
    return fail(ErrorCode::invalid_argument,
                "no peer to join through: give --peer ADDR or set HIVEKAD_PEERS, or give a "
                "--config file that has a peer or listens on a fixed port");
  }
  if (listens_ && node_.listen.empty()) node_.listen = {kListenAuto};
  if (!listens_) {
    // What may be stored is for the holders to say.
    node_.limits = {.max_value_bytes = Limits::kLargestValueBytes,
                    .max_subkey_bytes = Limits::kLargestSubkeyBytes,
                    .max_lifetime = Duration::max()};
  }
  return node_;
}

Result<Node> Swarm::join() {
  const auto options = settings();
  if (!options) return options.error();
  auto node = Node::start(*options);
  if (!node) return node;
  if (!node_.log) {  // the log has these warnings too
    warn_if_exposed(node_.swarm_key_file);
    warn_if_exposed(node_.identity_file);
  }
  deadline_ = std::chrono::steady_clock::now() + timeout_;
  const auto joined = node->join({.timeout = timeout_});
  if (joined) return node;
  Error error = joined.error();
  // Something that does not speak our protocol is no peer.
  if (error.code == ErrorCode::malformed || error.code == ErrorCode::unsupported) {
    error.code = ErrorCode::unreachable;
  }
  return error;
}

Result<Node> Swarm::stay_outside() {
  node_.initial_peers.clear();
  deadline_ = std::chrono::steady_clock::now() + timeout_;
  return Node::start(node_);
}

Duration Swarm::time_left() const {
  return std::max<Duration>(deadline_ - std::chrono::steady_clock::now(), Duration(1));
}

void warn_if_exposed(const std::filesystem::path& key_file) {
  if (const auto warning = exposure_of(key_file)) print_notice("dhttool", "warning: " + *warning);
}

}  // namespace hivekad::tools
