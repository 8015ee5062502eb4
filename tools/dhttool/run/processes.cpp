#include "dhttool/run/processes.hpp"

#include <csignal>
#include <filesystem>
#include <map>
#include <sstream>

#include <sys/signalfd.h>
#include <unistd.h>

#include <hivekad/files.hpp>

namespace hivekad::tools {
namespace {

/// Every process, under the id of its parent.
std::multimap<pid_t, Process> read_process_table() {
  std::multimap<pid_t, Process> table;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    const std::string id = entry->path().filename();
    if (id.find_first_not_of("0123456789") != id.npos) continue;
    const auto status = read_file(entry->path() / "stat");
    if (!status) continue;
    // The fields follow the name, which is in parentheses and may hold some itself.
    std::istringstream fields(status->substr(status->rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    Process process{.id = std::stoi(id)};
    // A process on its way out shows group 0, which kill() would take for ours.
    if (fields >> state >> parent >> process.group && process.group > 1) {
      table.emplace(parent, process);
    }
  }
  return table;
}

}  // namespace

std::vector<Process> descendants() {
  std::multimap<pid_t, Process> table = read_process_table();
  std::vector<Process> found;
  const auto take_children = [&](pid_t parent) {
    while (const auto child = table.extract(parent)) found.push_back(child.mapped());
  };
  take_children(getpid());
  for (std::size_t next = 0; next < found.size();) take_children(found[next++].id);
  return found;
}

sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

std::optional<int> take_signal(int descriptor) {
  signalfd_siginfo signal{};
  if (read(descriptor, &signal, sizeof signal) <= 0) return std::nullopt;
  return static_cast<int>(signal.ssi_signo);
}

std::string signal_name(int signal) {
  // Those that end a process. glibc 2.28 has no sigabbrev_np().
  static const std::map<int, std::string> names = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},       {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"},     {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"},     {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
      {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"},     {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"},
      {SIGXFSZ, "SIGXFSZ"}, {SIGVTALRM, "SIGVTALRM"}, {SIGPROF, "SIGPROF"}, {SIGPOLL, "SIGPOLL"},
      {SIGPWR, "SIGPWR"},   {SIGSYS, "SIGSYS"}};
  const auto name = names.find(signal);
  return name != names.end() ? name->second : "signal " + std::to_string(signal);
}

}  // namespace hivekad::tools
