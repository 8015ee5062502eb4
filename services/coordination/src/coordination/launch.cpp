#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <sstream>

#include <hivekad/errors.hpp>
#include <hivekad/launch.hpp>

#include "service/shapes.hpp"

namespace hivekad {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Error not_set(const char* name) {
  return fail(ErrorCode::invalid_argument, "{} is not set: start this with 'dhttool run'", name);
}

Result<> read_count(const char* name, std::int64_t& count, bool is_needed) {
  const std::string text(trim(variable(name)));
  if (text.empty()) return is_needed ? not_set(name) : Result<>();
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error == std::errc() && *end == '\0' && count >= 0) return {};
  return fail(ErrorCode::invalid_argument, "{} must be a whole number from 0 up, not {}", name,
              service::quote(text));
}

}  // namespace

Result<Launch> Launch::from_environment() {
  Launch launch{.job = variable("HIVEKAD_JOB")};
  for (const Result<>& read :
       {read_count("RANK", launch.rank, true), read_count("WORLD_SIZE", launch.size, true),
        read_count("LOCAL_RANK", launch.local_rank, false),
        read_count("HIVEKAD_RESTARTS", launch.restarts, false)}) {
    if (!read) return read.error();
  }
  if (launch.rank >= launch.size) {
    return fail(ErrorCode::invalid_argument, "RANK, {}, must be below WORLD_SIZE, {}", launch.rank,
                launch.size);
  }
  std::string peers = variable("HIVEKAD_PEERS");
  std::ranges::replace(peers, ',', ' ');
  std::istringstream words(peers);
  NodeOptions& node = launch.node;
  for (std::string peer; words >> peer;) node.initial_peers.push_back(peer);
  if (node.initial_peers.empty()) return not_set("HIVEKAD_PEERS");
  node.swarm_key_file = variable("HIVEKAD_SWARM_KEY_FILE");
  node.client_only = true;
  return launch;
}

}  // namespace hivekad
