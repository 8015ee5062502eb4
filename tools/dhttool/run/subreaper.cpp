#include "dhttool/run/subreaper.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dhttool/run/processes.hpp"

namespace hivekad::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Kind = SubreaperReport::Kind;

/// For what a command leaves behind to end unasked, as a `tee` does once it has written its last.
constexpr Duration kSettleTime = 500ms;
/// A process that is another user's, or stuck in the kernel, must not hold the job up for ever.
constexpr Duration kKillTime = 10s;
constexpr Duration kKillPause = 5ms;

void report(Kind kind, int value = 0) {
  const SubreaperReport message{kind, value};
  send(kSubreaperSocket, &message, sizeof message, MSG_NOSIGNAL);
}

/// Returns only if that fails.
void become_command(char** command, const SubreaperSettings& settings, pid_t subreaper) {
  // With no controlling terminal, the command gets Ctrl-C from us alone, and so only once.
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != subreaper) return;
  setrlimit(RLIMIT_NOFILE, &settings.open_files);
  const sigset_t none = signal_set({});
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvp(command[0], command);
}

/// The command's process id, or nothing with the reason in errno.
std::optional<pid_t> start(char** command, const SubreaperSettings& settings) {
  std::array<int, 2> failure{};
  if (pipe2(failure.data(), O_CLOEXEC) != 0) return std::nullopt;
  const pid_t subreaper = getpid();
  const pid_t child = fork();
  if (child < 0) return std::nullopt;
  if (child == 0) {
    become_command(command, settings, subreaper);
    const int error = errno;
    _exit(write(failure[1], &error, sizeof error) > 0 ? 0 : 1);
  }
  close(failure[1]);
  int error = 0;
  if (read(failure[0], &error, sizeof error) <= 0) return child;
  waitpid(child, nullptr, 0);
  errno = error;
  return std::nullopt;
}

class Subreaper {
 public:
  Subreaper(pid_t command, Duration grace, int exits)
      : command_(command), grace_(grace), exits_(exits) {}

  void run() {
    while (reap() && Clock::now() < kill_at_) {
      if (Clock::now() >= sweep_at_) ask_leftovers_to_stop();
      wait();
    }
    if (is_running_) report(Kind::overdue);
    const auto deadline = Clock::now() + kKillTime;
    while (reap() && Clock::now() < deadline) {
      // A whole group at once, since one process at a time can be outrun by forks.
      for (const Process& process : descendants()) kill(-process.group, SIGKILL);
      std::this_thread::sleep_for(kKillPause);
    }
    if (is_running_) report(Kind::exited, W_EXITCODE(0, SIGKILL));
  }

 private:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  /// Whether any process is left.
  bool reap() {
    for (int status = 0;;) {
      const pid_t ended = waitpid(-1, &status, WNOHANG);
      if (ended <= 0) return ended == 0;
      if (ended != command_ || !is_running_) continue;
      is_running_ = false;
      sweep_at_ = Clock::now() + std::min(kSettleTime, grace_ / 2);
      report(Kind::exited, status);
    }
  }

  void wait() {
    const auto left = std::clamp<Duration>(std::min(sweep_at_, kill_at_) - Clock::now(), 0s, 1h);
    std::array<pollfd, 2> events{{{exits_, POLLIN}, {kSubreaperSocket, POLLIN}}};
    poll(events.data(), events.size(),
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count()));
    take_signal(exits_);
    if (events[1].revents == 0) return;
    if (int signal = 0; recv(kSubreaperSocket, &signal, sizeof signal, 0) > 0) {
      pass_on(signal);
    } else {
      kill_at_ = Clock::now();
    }
  }

  void pass_on(int signal) {
    if (signal == SIGKILL) {
      kill_at_ = Clock::now();
    } else if (!is_running_) {
      return;
    } else if (asks_for_stop(signal)) {
      group_was_asked_ = true;
      ask_to_stop(-command_, signal);
    } else {
      // A command's helpers would die of a user's signal that is meant for the command.
      kill(signal == SIGUSR1 || signal == SIGUSR2 ? command_ : -command_, signal);
    }
  }

  void ask_leftovers_to_stop() {
    sweep_at_ = kNever;
    for (const Process& process : descendants()) {
      // A second signal would interrupt one that is acting on the first.
      if (!group_was_asked_ || process.group != command_) ask_to_stop(process.id, SIGTERM);
    }
    kill_at_ = std::min(kill_at_, Clock::now() + grace_);
  }

  void ask_to_stop(pid_t target, int signal) {
    kill(target, signal);
    kill(target, SIGCONT);
    kill_at_ = std::min(kill_at_, Clock::now() + grace_);
  }

  pid_t command_;
  Duration grace_;
  /// A signalfd for SIGCHLD.
  int exits_;
  bool is_running_ = true;
  bool group_was_asked_ = false;
  Clock::time_point sweep_at_ = kNever;
  Clock::time_point kill_at_ = kNever;
};

/// As closefrom(), which glibc 2.28 lacks.
void close_inherited_descriptors() {
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    open.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : open) {
    if (descriptor > kSubreaperSocket) close(descriptor);
  }
}

}  // namespace

int run_subreaper(char** command) {
  SubreaperSettings settings{};
  if (recv(kSubreaperSocket, &settings, sizeof settings, 0) != sizeof settings) return 1;
  close_inherited_descriptors();
  fcntl(kSubreaperSocket, F_SETFD, FD_CLOEXEC);
  // Under a name of its own, it outlives a kill of every dhttool.
  prctl(PR_SET_NAME, kSubreaperName.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // The launcher starts us with every signal blocked.
  const sigset_t only_exits = signal_set({SIGCHLD});
  const int exits = signalfd(-1, &only_exits, SFD_CLOEXEC | SFD_NONBLOCK);
  const auto child = exits < 0 ? std::nullopt : start(command, settings);
  if (!child) {
    report(Kind::cannot_run, errno);
    return 0;
  }
  report(Kind::started, *child);
  Subreaper(*child, settings.grace, exits).run();
  return 0;
}

}  // namespace hivekad::tools
