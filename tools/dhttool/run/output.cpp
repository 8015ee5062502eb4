#include "dhttool/run/output.hpp"

#include <cerrno>
#include <cstring>
#include <iterator>

#include <sys/stat.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

namespace hivekad::tools {
namespace {

bool are_one_file(int first, int second) {
  struct stat a = {};
  struct stat b = {};
  return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

Result<> check(const Writer& writer, std::string_view name) {
  const int error = writer.error();
  if (error == 0 || error == EPIPE) return {};
  return fail(ErrorCode::local_failure, "cannot write to {}: {}", name, std::strerror(error));
}

}  // namespace

Output::Output(bool as_json) : as_json_(as_json), out_(STDOUT_FILENO) {
  if (!are_one_file(STDOUT_FILENO, STDERR_FILENO)) separate_errors_.emplace(STDERR_FILENO);
}

void Output::format(std::string& batch, std::size_t rank, Stream stream,
                    std::string_view line) const {
  if (as_json_) {
    batch += to_json(Map{{"rank", rank},
                         {"stream", stream == Stream::out ? "stdout" : "stderr"},
                         {"line", is_utf8(line) ? Value(line) : Bytes(std::string(line))}});
  } else {
    fmt::format_to(std::back_inserter(batch), "[{}] {}", rank, line);
  }
  batch += '\n';
}

Writer& Output::writer_for(Stream stream) {
  return stream == Stream::out || as_json_ ? out_ : errors();
}

void Output::notice(std::string_view message) {
  if (!errors().is_full()) errors().write(fmt::format("dhttool: {}\n", printable(message)));
}

bool Output::is_full() const {
  return out_.is_full() || (separate_errors_ && separate_errors_->is_full());
}

bool Output::is_closed() const {
  return out_.error() == EPIPE || (separate_errors_ && separate_errors_->error() == EPIPE);
}

Result<> Output::flush(Duration limit) {
  out_.flush(limit);
  if (separate_errors_) separate_errors_->flush(limit);
  if (auto written = check(out_, "standard output"); !written) return written;
  return check(errors(), "standard error");
}

}  // namespace hivekad::tools
