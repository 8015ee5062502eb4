#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

#include "dhttool/run/writer.hpp"

namespace hivekad::tools {

enum class Stream { out, error };

/// The launcher's standard output and error, which all copies share a whole line at a time.
class Output {
 public:
  explicit Output(bool as_json);

  /// Adds one line of a copy to `batch`, in the form in which it is printed.
  void format(std::string& batch, std::size_t rank, Stream stream, std::string_view line) const;
  Writer& writer_for(Stream stream);

  /// A line of the launcher's own, from any thread. It is dropped if the reader is far behind.
  void notice(std::string_view message);

  /// Whether either reader is far behind.
  bool is_full() const;
  /// Whether either reader has left.
  bool is_closed() const;

  /// Fails if output was lost, other than to a reader that left.
  Result<> flush(Duration limit);

 private:
  Writer& errors() { return separate_errors_ ? *separate_errors_ : out_; }

  bool as_json_;
  Writer out_;
  /// None after 2>&1, where two writers would cut into each other's lines.
  std::optional<Writer> separate_errors_;
};

}  // namespace hivekad::tools
