#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <hivekad/errors.hpp>
#include <hivekad/value.hpp>

#include "common/console.hpp"
#include "common/options.hpp"

namespace hivekad::tools {

/// The output of a command that prints things as they happen, until --count or until its reader
/// goes.
class LiveOutput {
 public:
  /// `things` is a plural.
  Options options(const std::string& things) {
    things_ = things;
    return {{"--count", "N", "Exit after this many " + things,
             into(wanted_, [](std::string_view text) { return parse_count(text, 1, SIZE_MAX); })}};
  }

  void show(const Map& document) {
    print_line(to_json(document));
    end_line();
  }
  /// After one thing was printed.
  void end_line() {
    ++shown_;
    if (!is_gathering_) outcome_ = flush_output();
  }
  /// Flushes only once for all that `print_some` prints.
  void gather(const std::function<void()>& print_some) {
    is_gathering_ = true;
    print_some();
    is_gathering_ = false;
    outcome_ = flush_output();
  }

  bool is_over() const { return shown_ == wanted_ || !output_is_open(); }
  Result<> outcome() const { return outcome_; }

  Error timed_out(Duration timeout) const {
    return fail(ErrorCode::timed_out, "timed out after {:g} s, with {}{} {}", to_seconds(timeout),
                shown_, wanted_ ? fmt::format(" of {}", *wanted_) : "", things_);
  }

 private:
  std::string things_;
  std::optional<std::size_t> wanted_;
  std::size_t shown_ = 0;
  bool is_gathering_ = false;
  Result<> outcome_;
};

}  // namespace hivekad::tools
