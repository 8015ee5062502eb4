#include "dhttool/run/job_signals.hpp"

#include <cerrno>
#include <system_error>

#include <sys/signalfd.h>

#include "common/signals.hpp"
#include "dhttool/run/processes.hpp"

namespace hivekad::tools {

JobSignals::JobSignals()
    : signals_(signal_set({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2})) {
  // A blocked signal arrives even if it is ignored, which would undo nohup.
  struct sigaction hangup = {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler == SIG_IGN) sigdelset(&signals_, SIGHUP);
  hold();
  // Our parent may have left these ignored, and we need their usual effects.
  end_on_stop_signals();
  std::signal(SIGCHLD, SIG_DFL);
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  descriptor_ = Descriptor(signalfd(-1, &signals_, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!descriptor_) throw std::system_error(errno, std::generic_category(), "cannot await signals");
}

void JobSignals::release() const {
  const sigset_t usual = signal_set({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP});
  pthread_sigmask(SIG_UNBLOCK, &usual, nullptr);
}

void JobSignals::hold() const {
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

std::optional<int> JobSignals::take() const {
  return take_signal(descriptor_.get());
}

}  // namespace hivekad::tools
