#include "common/signals.hpp"

#include <chrono>
#include <cstdlib>

#include <unistd.h>

namespace hivekad::tools {
namespace {

/// How long an Interruption may take to be destroyed.
constexpr Duration kListenPeriod = std::chrono::milliseconds(50);

}  // namespace

void die_of(int number) {
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  // SIGQUIT would dump a core of no use. A container's first process survives its own signals.
  if (number != SIGQUIT) std::raise(number);
  std::_Exit(128 + number);
}

void end_on_stop_signals() {
  void (*const exit_as_if_killed)(int) = [](int number) { std::_Exit(128 + number); };
  for (const int number : {SIGINT, SIGTERM}) {
    std::signal(number, getpid() == 1 ? exit_as_if_killed : SIG_DFL);
  }
}

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

std::optional<std::string_view> StopSignals::wait(Duration limit) const {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
  const timespec timeout{seconds.count(), (limit - seconds).count()};
  const int number = sigtimedwait(&signals_, nullptr, &timeout);
  if (number < 0) return std::nullopt;
  return number == SIGINT ? "SIGINT" : "SIGTERM";
}

Interruption::Interruption()
    : listener_([this](const std::stop_token& destroyed) {
        while (!destroyed.stop_requested()) {
          const auto name = signals_.wait(kListenPeriod);
          if (!name) continue;
          caught_ = *name == "SIGINT" ? SIGINT : SIGTERM;
          if (!is_catching_ || !stop_.request_stop()) die_of(caught_);
        }
      }) {}

std::stop_token Interruption::catch_signals() {
  is_catching_ = true;
  return stop_.get_token();
}

void Interruption::pass_on() const {
  if (caught_ != 0) die_of(caught_);
}

}  // namespace hivekad::tools
