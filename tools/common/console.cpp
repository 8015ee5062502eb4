#include "common/console.hpp"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <optional>

#include <fcntl.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/signals.hpp"

namespace hivekad::tools {
namespace {

/// The errno of the first write to standard output that failed.
int output_error = 0;

std::optional<int> failure_status;

int exit_status(ErrorCode code) {
  switch (code) {
    case ErrorCode::not_found:
      return 1;
    case ErrorCode::invalid_argument:
      return 2;
    case ErrorCode::unreachable:
    case ErrorCode::closed:
      return 3;
    case ErrorCode::timed_out:
      return 4;
    case ErrorCode::refused:
    case ErrorCode::handler_failed:
    case ErrorCode::unsupported:
      return 5;
    case ErrorCode::malformed:
    case ErrorCode::local_failure:
    case ErrorCode::cancelled:
    case ErrorCode::would_deadlock:
      break;
  }
  return 6;
}

/// If a standard stream is closed, the next file or socket would get its number and our text.
/// /dev/null takes its place, opened the wrong way round so that using it still fails.
void fill_closed_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) {
      open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
}

Result<> run_guarded(const std::function<Result<>()>& body) {
  try {
    return body();
  } catch (const Exception& exception) {
    return Error{exception.code(), exception.what()};
  } catch (const std::exception& exception) {
    return Error{ErrorCode::local_failure, exception.what()};
  }
}

}  // namespace

void print(std::string_view text) {
  if (output_is_open() && std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
    output_error = errno;
  }
}

void print_line(std::string_view line) {
  print(line);
  print("\n");
}

bool output_is_open() {
  return output_error == 0;
}

bool output_is_terminal() {
  return isatty(STDOUT_FILENO) == 1;
}

Result<> flush_output() {
  if (output_is_open() && std::fflush(stdout) != 0) output_error = errno;
  if (output_is_open() || output_error == EPIPE) return {};
  return fail(ErrorCode::local_failure, "cannot write to standard output: {}",
              std::strerror(output_error));
}

void print_notice(std::string_view program, std::string_view message) {
  std::fputs(fmt::format("{}: {}\n", program, printable(message)).c_str(), stderr);
}

void set_failure_status(int status) {
  failure_status = status;
}

int run_main(std::string_view program, const std::function<Result<>()>& body) {
  fill_closed_streams();
  std::signal(SIGPIPE, SIG_IGN);
  if (getpid() == 1) end_on_stop_signals();
  const Result<> outcome = run_guarded(body);
  const Result<> flushed = flush_output();
  if (outcome && flushed) return 0;
  const Error& error = outcome ? flushed.error() : outcome.error();
  print_notice(program, error.message);
  return failure_status.value_or(exit_status(error.code));
}

}  // namespace hivekad::tools
