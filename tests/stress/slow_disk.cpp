// For LD_PRELOAD: makes a process's writes to the files under one folder slow, and notes them.
//
//   SLOW_DISK_FOLDER  the folder. While it has a file named "stuck", no write or flush ends
//   SLOW_DISK_RATE    bytes a second, over all threads
//   SLOW_DISK_FLUSH   seconds that each flush takes
//   SLOW_DISK_NOTES   a file that gets the lines "wrote BYTES PATH" and "flushed SIZE PATH"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

std::string setting(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  if (text == nullptr) std::abort();
  return text;
}

std::optional<fs::path> slow_path_of(int descriptor) {
  std::error_code error;
  const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), error);
  if (!path.string().starts_with(setting("SLOW_DISK_FOLDER") + "/")) return std::nullopt;
  return path;
}

void note(const char* what, std::uintmax_t bytes, const fs::path& path) {
  static const int notes =
      open(setting("SLOW_DISK_NOTES").c_str(), O_WRONLY | O_APPEND | O_CREAT, 0600);
  const std::string line = what + (" " + std::to_string(bytes)) + " " + path.string() + "\n";
  syscall(SYS_write, notes, line.data(), line.size());
}

void wait_while_stuck() {
  while (fs::exists(setting("SLOW_DISK_FOLDER") + "/stuck")) std::this_thread::sleep_for(5ms);
}

void wait_to_write(int descriptor, std::size_t bytes) {
  static std::mutex mutex;
  static Clock::time_point free_at;
  const auto path = slow_path_of(descriptor);
  if (!path) return;
  note("wrote", bytes, *path);
  wait_while_stuck();
  const Seconds time(static_cast<double>(bytes) / std::stod(setting("SLOW_DISK_RATE")));
  std::unique_lock lock(mutex);
  const auto end = free_at = std::max(free_at, Clock::now()) + duration_cast<Clock::duration>(time);
  lock.unlock();
  std::this_thread::sleep_until(end);
}

/// The real flush is left out, since the tests make their own power cuts.
int flush(int descriptor) {
  const auto path = slow_path_of(descriptor);
  if (!path) return 0;
  std::error_code is_no_file;
  const std::uintmax_t size = fs::file_size(*path, is_no_file);
  wait_while_stuck();
  std::this_thread::sleep_for(Seconds(std::stod(setting("SLOW_DISK_FLUSH"))));
  if (!is_no_file) note("flushed", size, *path);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)

ssize_t write(int descriptor, const void* data, size_t bytes) {
  wait_to_write(descriptor, bytes);
  return syscall(SYS_write, descriptor, data, bytes);
}

int fsync(int descriptor) {
  return flush(descriptor);
}

int fdatasync(int descriptor) {
  return flush(descriptor);
}

#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
