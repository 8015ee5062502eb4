#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include <hivekad/time.hpp>

namespace hivekad::models {

/// Sleeps in the calling thread. False if it was stopped.
inline bool pause(Duration length, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, length, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace hivekad::models
