#include "dhttool/run/placement.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>

#include <hivekad/errors.hpp>
#include <hivekad/value.hpp>

namespace hivekad::tools {
namespace {

bool is_set(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0';
}

std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// The same for each run of the job, and another for a launcher that runs beside this one.
std::string family_of(const Job& job, const Placement& placement) {
  List parts{job.name, job.restart_all ? 0 : placement.first_rank};
  for (const std::string& word : job.command) parts.emplace_back(Bytes(word));
  return Id::of(parts).hex().substr(0, 16);
}

}  // namespace

Result<Placement> placement_of_whole(const Job& job) {
  const auto port = free_port();
  if (!port) return port.error();
  return Placement{.size = job.size, .master = Master{"127.0.0.1", *port}};
}

Result<std::uint16_t> free_port() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (!probe || bind(probe.get(), generic, size) != 0 ||
      getsockname(probe.get(), generic, &size) != 0) {
    return fail(ErrorCode::local_failure, "cannot find a port for MASTER_PORT: {}",
                std::strerror(errno));
  }
  return ntohs(address.sin_port);
}

bool has_master_from_user() {
  return is_set("MASTER_ADDR") && is_set("MASTER_PORT");
}

Variables variables_of(const Job& job, const Placement& placement, std::size_t rank,
                       std::size_t restarts) {
  Variables variables{{"HIVEKAD_JOB", job.name},
                      {"HIVEKAD_RUN", family_of(job, placement) + "-" + placement.run},
                      {"ROLE_NAME", "default"},
                      {"TORCHELASTIC_RUN_ID", job.name},
                      {"TORCHELASTIC_USE_AGENT_STORE", "False"}};
  const std::initializer_list<std::pair<const char*, std::size_t>> numbers{
      {"RANK", rank},
      {"ROLE_RANK", rank},
      {"WORLD_SIZE", placement.size},
      {"ROLE_WORLD_SIZE", placement.size},
      {"LOCAL_RANK", rank - placement.first_rank},
      {"LOCAL_WORLD_SIZE", job.copies},
      {"GROUP_RANK", placement.launcher_rank},
      {"GROUP_WORLD_SIZE", placement.launchers},
      {"HIVEKAD_RESTARTS", placement.attempt + restarts},
      {"TORCHELASTIC_RESTART_COUNT", placement.attempt + restarts},
      {"TORCHELASTIC_MAX_RESTARTS", job.max_restarts}};
  for (const auto& [name, number] : numbers) variables[name] = std::to_string(number);

  const auto unless_set = [&](const char* name, std::string value) {
    if (!is_set(name)) variables[name] = std::move(value);
  };
  if (const auto& master = placement.master; master && job.restart_all) {
    // Rank 0 may be on another host in each attempt, so no address of the user's can be right.
    variables["MASTER_ADDR"] = master->host;
    variables["MASTER_PORT"] = std::to_string(master->port);
  } else if (master) {
    unless_set("MASTER_ADDR", master->host);
    unless_set("MASTER_PORT", std::to_string(master->port));
  }
  // Each copy would otherwise start a thread for every core.
  if (job.copies > 1) {
    unless_set("OMP_NUM_THREADS",
               std::to_string(std::max<std::size_t>(usable_cores() / job.copies, 1)));
  }
  unless_set("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
  // Into a pipe, Python holds its lines back, and loses them when it is stopped. Empty means no.
  if (std::getenv("PYTHONUNBUFFERED") == nullptr) variables["PYTHONUNBUFFERED"] = "1";
  return variables;
}

std::optional<std::size_t> lowest_free(std::vector<RankRange> taken, std::size_t count,
                                       std::size_t size) {
  std::ranges::sort(taken, {}, &RankRange::first);
  RankRange wanted{0, count};
  for (const RankRange& range : taken) {
    if (wanted.overlaps(range)) wanted.first = range.end();
  }
  return wanted.end() <= size ? std::optional(wanted.first) : std::nullopt;
}

}  // namespace hivekad::tools
