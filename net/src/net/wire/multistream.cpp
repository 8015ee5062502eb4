#include "net/wire/multistream.hpp"

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "core/varint.hpp"

namespace hivekad::net {
namespace {

constexpr std::string_view kRefusal = "na";
/// Keeps a peer from making us answer for ever.
constexpr int kMaxRefusals = 32;
constexpr std::size_t kLongestQuote = 80;

void append_line(std::string& out, std::string_view line) {
  append_varint(out, line.size() + 1);
  out += line;
  out += '\n';
}

}  // namespace

bool LineReader::has_header() const {
  return header_bytes_ == kMultistreamHeader.size();
}

Result<std::optional<std::string_view>> LineReader::next(std::string_view& input) {
  // The header is matched as it comes, so that another protocol is told at its first byte.
  const std::string_view expected = kMultistreamHeader.substr(header_bytes_, input.size());
  if (!input.starts_with(expected)) {
    return fail(ErrorCode::malformed, "the peer does not speak libp2p: it sent '{}'",
                printable(input, kMultistreamHeader.size()));
  }
  header_bytes_ += expected.size();
  input.remove_prefix(expected.size());

  auto line = lines_.next(input, kLongestProtocolName + 1);
  if (!line) return line.error().within("protocol negotiation");
  if (!*line) return std::nullopt;
  if (!(*line)->ends_with('\n')) {
    return fail(ErrorCode::malformed, "protocol negotiation: a line lacks its newline");
  }
  (*line)->remove_suffix(1);
  return line;
}

std::string Proposal::opening() const {
  std::string out(kMultistreamHeader);
  append_line(out, protocol_);
  return out;
}

Result<bool> Proposal::read(std::string_view& input) {
  const auto line = lines_.next(input);
  if (!line) return line.error();
  if (!*line) return false;
  if (**line == kRefusal) {
    return fail(ErrorCode::unsupported, "the peer does not offer '{}'", printable(protocol_));
  }
  if (**line == protocol_) return true;
  return fail(ErrorCode::malformed, "we proposed '{}' and the peer answered '{}'",
              printable(protocol_), printable(**line, kLongestQuote));
}

Result<std::optional<std::string>> Selection::read(
    std::string_view& input, std::string& out,
    const std::function<bool(std::string_view)>& serves) {
  while (true) {
    const auto line = lines_.next(input);
    if (lines_.has_header() && !std::exchange(greeted_, true)) out += kMultistreamHeader;
    if (!line) return line.error();
    if (!*line) return std::nullopt;
    if (serves(**line)) {
      append_line(out, **line);
      return std::string(**line);
    }
    if (++refusals_ > kMaxRefusals) {
      return fail(ErrorCode::refused, "{} unknown protocols are over the limit of {}", refusals_,
                  kMaxRefusals);
    }
    append_line(out, kRefusal);
  }
}

}  // namespace hivekad::net
