#include "dhttool/run/copy.hpp"

#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hivekad/errors.hpp>

namespace hivekad::tools {
namespace {

using Kind = SubreaperReport::Kind;
using Words = std::vector<std::string>;

constexpr std::size_t kReadBytes = 64 * 1024;

Error system_failure(int error) {
  return {ErrorCode::local_failure, std::strerror(error)};
}

Words environment_with(const Variables& variables) {
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!variables.contains(name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// `given` become the subreaper's descriptors 1, 2 and 3, where they are open.
Result<pid_t> spawn_subreaper(const CopyOptions& options, const std::array<Descriptor, 3>& given) {
  Words arguments = options.command;
  arguments.emplace(arguments.begin(), kSubreaperName);
  Words environment = environment_with(options.variables);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (int number = STDOUT_FILENO; const Descriptor& descriptor : given) {
    if (descriptor) posix_spawn_file_actions_adddup2(&files, descriptor.get(), number);
    ++number;
  }
  if (!options.reads_input) {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }

  // sigfillset() leaves out glibc's own signals, which posix_spawn() would then leave ignored.
  sigset_t all;
  std::memset(&all, 0xff, sizeof all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &all);
  // In a session of its own, the subreaper outlives a kill of our process group.
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

  pid_t subreaper = 0;
  const int error = posix_spawn(&subreaper, "/proc/self/exe", &files, &attributes,
                                pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return system_failure(error);
  return subreaper;
}

}  // namespace

Copy::~Copy() {
  socket_ = Descriptor();
  if (subreaper_ != 0) waitpid(subreaper_, nullptr, 0);
}

Result<> Copy::start(const CopyOptions& options) {
  rank_ = options.rank;
  std::array<Descriptor, 3> theirs;
  std::array<int, 2> ends{};
  for (std::size_t index = 0; index < pipes_.size() && !options.is_raw; ++index) {
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure(errno);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    pipes_[index].descriptor = Descriptor(ends[0]);
    theirs[index] = Descriptor(ends[1]);
  }
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_failure(errno);
  }
  Descriptor ours(ends[0]);
  theirs.back() = Descriptor(ends[1]);
  if (send(ours.get(), &options.subreaper, sizeof options.subreaper, 0) < 0)
    return system_failure(errno);

  const auto subreaper = spawn_subreaper(options, theirs);
  if (!subreaper) return subreaper.error();
  subreaper_ = *subreaper;
  socket_ = std::move(ours);
  return {};
}

void Copy::signal(int number) const {
  if (socket_) send(socket_.get(), &number, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT);
}

Copy::Events Copy::events() const {
  const auto event_of = [this](const Pipe& pipe) {
    return pollfd{output_.writer_for(pipe.stream).is_full() ? -1 : pipe.descriptor.get(), POLLIN};
  };
  return {event_of(pipes_[0]), event_of(pipes_[1]), pollfd{socket_.get(), POLLIN}};
}

std::optional<SubreaperReport> Copy::handle(const Events& ready) {
  for (std::size_t index = 0; index < pipes_.size(); ++index) {
    if (ready[index].revents != 0) relay(pipes_[index]);
  }
  if (ready.back().revents == 0) return std::nullopt;
  const auto report = read_report();
  if (report && report->kind == Kind::started) group_ = report->value;
  if (report && (report->kind == Kind::exited || report->kind == Kind::cannot_run)) {
    has_ended_ = true;
    // Its last words come before ours about it.
    for (Pipe& pipe : pipes_) drain(pipe);
  }
  return report;
}

std::optional<SubreaperReport> Copy::read_report() {
  SubreaperReport report{};
  const ssize_t size = recv(socket_.get(), &report, sizeof report, MSG_DONTWAIT);
  if (size > 0) return report;
  // A subreaper that left a signal unread gives ECONNRESET once, ahead of its last reports.
  if (size < 0) return std::nullopt;

  int status = 0;
  waitpid(std::exchange(subreaper_, 0), &status, 0);
  socket_ = Descriptor();
  // Somebody killed the subreaper, so we do what we can of its work.
  if (WIFSIGNALED(status) && group_ != 0) kill(-group_, SIGKILL);
  for (Pipe& pipe : pipes_) {
    drain(pipe);
    close(pipe);
  }
  if (has_ended_) return std::nullopt;
  return SubreaperReport{Kind::exited, status != 0 ? status : W_EXITCODE(0, SIGKILL)};
}

std::size_t Copy::relay(Pipe& pipe) {
  std::array<char, kReadBytes> buffer;
  const ssize_t size = read(pipe.descriptor.get(), buffer.data(), buffer.size());
  if (size < 0) return 0;
  Writer& writer = output_.writer_for(pipe.stream);
  // Once our reader has left, the command learns of it as it would without us.
  if (size == 0 || writer.error() == EPIPE) {
    close(pipe);
    return 0;
  }
  std::string batch;
  pipe.lines.output({buffer.data(), static_cast<std::size_t>(size)}, [&](std::string_view line) {
    output_.format(batch, rank_, pipe.stream, line);
  });
  writer.write(batch);
  return static_cast<std::size_t>(size);
}

void Copy::drain(Pipe& pipe) {
  // Only what is there now, since a process that was left behind may write for ever.
  int waiting = 0;
  if (!pipe.descriptor || ioctl(pipe.descriptor.get(), FIONREAD, &waiting) != 0) return;
  while (waiting > 0) {
    const std::size_t size = relay(pipe);
    if (size == 0) return;
    waiting -= static_cast<int>(size);
  }
}

void Copy::close(Pipe& pipe) {
  std::string batch;
  pipe.lines.finish(
      [&](std::string_view line) { output_.format(batch, rank_, pipe.stream, line); });
  output_.writer_for(pipe.stream).write(batch);
  pipe.descriptor = Descriptor();
}

}  // namespace hivekad::tools
