#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>

#include "net/host.hpp"

namespace hivekad::test {

/// Returns once the condition, which is checked on the loop, is true. Throws after a minute.
inline void wait_until(net::Loop& loop, const std::function<bool()>& condition) {
  const auto deadline = net::Clock::now() + std::chrono::minutes(1);
  while (true) {
    bool met = false;
    loop.run([&] { met = condition(); });
    if (met) return;
    if (net::Clock::now() > deadline) throw std::runtime_error("waited in vain");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Calls start(callback) on the loop, and waits for what the callback gets.
template <class T, class Start>
Result<T> await(net::Loop& loop, const Start& start) {
  const auto result = std::make_shared<std::optional<Result<T>>>();
  loop.run([&] { start([result](Result<T> outcome) { *result = std::move(outcome); }); });
  wait_until(loop, [&] { return result->has_value(); });
  return **result;
}

inline std::string random_bytes(std::size_t size, unsigned seed = 1) {
  std::string bytes(size, '\0');
  std::minstd_rand random(seed);
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

/// Sends back what it reads, no faster than the peer takes it.
inline void echo(net::Stream stream) {
  const auto owned = std::make_shared<net::Stream>(std::move(stream));
  const auto on_data = [owned](std::string_view data) {
    owned->write(data).value();
    if (owned->queued_bytes() > 0) owned->pause();
  };
  owned->listen({.on_data = on_data,
                 .on_end = [owned] { owned->close(); },
                 .on_drained = [owned] { owned->resume(); }});
}

/// All that a stream reports.
struct Transcript {
  std::string data;
  bool opened = false;
  bool ended = false;
  bool drained = false;
  Result<> outcome;

  bool over() const { return ended || !outcome; }
  net::StreamEvents events() {
    return {.on_data = [this](std::string_view bytes) { data += bytes; },
            .on_end = [this] { ended = true; },
            .on_error = [this](const Error& error) { outcome = error; },
            .on_open = [this] { opened = true; },
            .on_drained = [this] { drained = true; }};
  }
};

}  // namespace hivekad::test
