#include "dhttool/run/writer.hpp"

#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include <poll.h>
#include <unistd.h>

namespace hivekad::tools {
namespace {

constexpr std::size_t kFullBytes = std::size_t{4} << 20;

/// Gives an errno, or 0.
int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd room{descriptor, POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace

struct Writer::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::string queued;
  bool is_writing = false;
  bool is_closed = false;
  int error = 0;

  void run(int descriptor) {
    std::unique_lock lock(mutex);
    while (error == 0) {
      changed.wait(lock, [this] { return is_closed || !queued.empty(); });
      if (is_closed) return;
      const std::string text = std::exchange(queued, {});
      is_writing = true;
      lock.unlock();
      const int outcome = write_all(descriptor, text);
      lock.lock();
      is_writing = false;
      error = outcome;
      if (error != 0) queued.clear();
      changed.notify_all();
    }
  }
};

Writer::Writer(int descriptor)
    : state_(std::make_shared<State>()), thread_(&State::run, state_, descriptor) {}

Writer::~Writer() {
  std::unique_lock lock(state_->mutex);
  state_->is_closed = true;
  state_->changed.notify_all();
  if (state_->is_writing) {
    thread_.detach();
  } else {
    lock.unlock();
    thread_.join();
  }
}

void Writer::write(std::string_view text) {
  const std::lock_guard lock(state_->mutex);
  if (state_->error != 0) return;
  state_->queued += text;
  state_->changed.notify_all();
}

bool Writer::is_full() const {
  const std::lock_guard lock(state_->mutex);
  return state_->queued.size() >= kFullBytes;
}

int Writer::error() const {
  const std::lock_guard lock(state_->mutex);
  return state_->error;
}

void Writer::flush(Duration limit) {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, limit,
                           [this] { return state_->queued.empty() && !state_->is_writing; });
}

}  // namespace hivekad::tools
