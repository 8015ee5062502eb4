#pragma once

#include <string>
#include <utility>

#include <fmt/format.h>

#include <hivekad/log.hpp>
#include <hivekad/text.hpp>

namespace hivekad {

/// Formats lines for a sink, and escapes them so that no caller can forget to.
class Logger {
 public:
  Logger() = default;
  Logger(LogSink sink, LogLevel least) : sink_(std::move(sink)), least_(least) {}

  template <class... Args>
  void operator()(LogLevel level, fmt::format_string<Args...> format, Args&&... args) const {
    if (!sink_ || level < least_) return;
    const std::string line = printable(fmt::format(format, std::forward<Args>(args)...));
    try {
      sink_(level, line);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the user's log threw, so nobody can be told
    }
  }

 private:
  LogSink sink_;
  LogLevel least_ = LogLevel::info;
};

}  // namespace hivekad
