#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace hivekad::tools {

/// Cuts a stream of bytes into lines, which it gives without their ends. A carriage return ends a
/// line too, so that each step of a progress bar is seen when it is drawn.
class LineSplitter {
 public:
  /// A longer line is given in pieces, cut between characters.
  static constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;

  using Handler = std::function<void(std::string_view line)>;

  void output(std::string_view bytes, const Handler& on_line);
  /// Gives a last line that has no end.
  void finish(const Handler& on_line);

 private:
  void append(std::string_view text, const Handler& on_line);

  std::string line_;
  /// A carriage return has ended the line already, so a newline now ends nothing.
  bool was_returned_ = false;
};

}  // namespace hivekad::tools
