#pragma once

#include <chrono>

#include <hivekad/log.hpp>

#include "dht/environment.hpp"

namespace hivekad::dht {

/// For news that a peer can cause at will, as by coming and going, which must not flood the log.
class NewsLimit {
 public:
  /// `usual` for the first few lines of a minute, and debug for the rest.
  LogLevel level(LogLevel usual, Instant now) {
    constexpr unsigned kLinesInMinute = 10;
    if (now - since_ >= std::chrono::minutes(1)) {
      since_ = now;
      lines_ = 0;
    }
    return ++lines_ <= kLinesInMinute ? usual : LogLevel::debug;
  }

 private:
  Instant since_;
  unsigned lines_ = 0;
};

}  // namespace hivekad::dht
