#include "dhttool/swarm.hpp"

#include <algorithm>

#include "common/logging.hpp"
#include "common/node_flags.hpp"
#include "common/units.hpp"
#include "core/errors.hpp"

namespace hivekad::tools {

Options Swarm::options() {
  const auto set_log = [this](const std::string& text) -> Result<> {
    auto set = into(node_.log_level, parse_log_level)(text);
    if (set) node_.log = standard_error_log(node_.log_level);
    return set;
  };
  const Options own = {
      {"--timeout", "DURATION", "Give up after this long, joining included (30s)",
       into(timeout_, parse_duration)},
      {"--log-level", "LEVEL", "debug, info, warning or error (no log)", set_log},
  };
  return concat({node_flags(node_), own});
}

Result<Node> Swarm::join() {
  if (node_.initial_peers.empty()) {
    return fail(ErrorCode::invalid_argument,
                "no peer to join through: give --peer ADDR or set HIVEKAD_PEERS");
  }
  auto node = Node::start(node_);
  if (!node) return node;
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

Duration Swarm::time_left() const {
  return std::max<Duration>(deadline_ - std::chrono::steady_clock::now(), Duration(1));
}

}  // namespace hivekad::tools
