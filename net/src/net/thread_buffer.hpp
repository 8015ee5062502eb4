#pragma once

#include <utility>

namespace hivekad::net {

/// Returns this thread's Buffer for one User. A plain thread_local would not do: the main thread's
/// are destroyed before a static Node is, and that node still sends goodbyes to its peers. Such a
/// late caller gets a new buffer, which is never freed.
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
