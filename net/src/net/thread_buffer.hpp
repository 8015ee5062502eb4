#pragma once

#include <utility>

namespace hivekad::net {

/// This thread's Buffer for one User. A plain thread_local would not do: those of the main thread
/// go before a static node does, and that node still says goodbye to its peers. Such a late caller
/// gets a new buffer, which is not freed.
template <class Buffer, class User>
Buffer& thread_buffer() {
  thread_local Buffer* buffer = nullptr;
  thread_local bool has_reaper = false;
  struct Reaper {
    ~Reaper() { delete std::exchange(buffer, nullptr); }
  };
  if (buffer == nullptr) buffer = new Buffer;
  if (!std::exchange(has_reaper, true)) {
    thread_local const Reaper reaper;
  }
  return *buffer;
}

}  // namespace hivekad::net
