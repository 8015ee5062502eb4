#include "dhttool/progress.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/units.hpp"

namespace hivekad::tools {
namespace {

constexpr std::size_t kBarWidth = 20;
constexpr Duration kRedrawPeriod = std::chrono::milliseconds(100);
constexpr std::string_view kEraseLine = "\r\x1b[K";

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::size_t columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::string label) : label_(std::move(label)), is_enabled_(can_redraw()) {}

void ProgressBar::show(std::uint64_t done, std::uint64_t total) {
  const auto now = Clock::now();
  if (!is_enabled_ || total == 0 || (is_shown_ && done < total && now - drawn_ < kRedrawPeriod)) {
    return;
  }
  if (!began_ || done < done_at_first_) {
    began_ = now;
    done_at_first_ = done;
  }
  const double rate =
      static_cast<double>(done - done_at_first_) / std::max(to_seconds(now - *began_), 1e-3);
  std::string line = fmt::format(
      "{} [{:{}}] {:3}% of {}, {}/s", label_, std::string(kBarWidth * done / total, '#'), kBarWidth,
      100 * done / total, format_size(total), format_size(static_cast<std::uint64_t>(rate)));
  if (done > done_at_first_ && done < total) {
    line += ", " + format_seconds(static_cast<double>(total - done) / rate) + " left";
  }
  // A line that wraps cannot be redrawn.
  std::fputs((std::string(kEraseLine) + line.substr(0, columns() - 1)).c_str(), stderr);
  is_shown_ = true;
  drawn_ = now;
}

void ProgressBar::reset() {
  erase();
  began_.reset();
}

void ProgressBar::erase() {
  if (std::exchange(is_shown_, false)) std::fwrite(kEraseLine.data(), 1, kEraseLine.size(), stderr);
}

}  // namespace hivekad::tools
