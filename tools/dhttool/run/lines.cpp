#include "dhttool/run/lines.hpp"

#include <algorithm>

namespace hivekad::tools {
namespace {

/// The last place, up to `limit`, that is not inside a UTF-8 character.
std::size_t boundary(std::string_view text, std::size_t limit) {
  for (std::size_t place = limit; place > limit - 4; --place) {
    if ((static_cast<unsigned char>(text[place]) & 0xc0) != 0x80) return place;
  }
  return limit;
}

}  // namespace

void LineSplitter::output(std::string_view bytes, const Handler& on_line) {
  while (!bytes.empty()) {
    const auto end = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; });
    append({bytes.begin(), end}, on_line);
    if (end == bytes.end()) return;
    const bool is_return = *end == '\r';
    if (!line_.empty() || (!is_return && !was_returned_)) on_line(line_);
    was_returned_ = is_return && (was_returned_ || !line_.empty());
    line_.clear();
    bytes = {end + 1, bytes.end()};
  }
}

void LineSplitter::finish(const Handler& on_line) {
  if (!line_.empty()) on_line(line_);
  line_.clear();
}

void LineSplitter::append(std::string_view text, const Handler& on_line) {
  line_ += text;
  while (line_.size() > kMaxLineBytes) {
    const std::size_t size = boundary(line_, kMaxLineBytes);
    on_line(std::string_view(line_).substr(0, size));
    line_.erase(0, size);
  }
}

}  // namespace hivekad::tools
