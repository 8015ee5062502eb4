#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/result.hpp>

#include "net/wire/message_reader.hpp"

namespace hivekad::net {

/// What each side sends first.
constexpr std::string_view kMultistreamHeader = "\x13/multistream/1.0.0\n";

/// libp2p's bound on a line of multistream-select, less its newline.
constexpr std::size_t kLongestProtocolName = 1023;

/// Reads the header of multistream-select and the lines after it.
class LineReader {
 public:
  /// The next line without its newline, or nothing when `input` runs out.
  Result<std::optional<std::string_view>> next(std::string_view& input);
  bool has_header() const;

 private:
  std::size_t header_bytes_ = 0;
  MessageReader lines_;
};

/// The side of multistream-select that asks for one protocol.
class Proposal {
 public:
  explicit Proposal(std::string protocol) : protocol_(std::move(protocol)) {}

  /// What to send.
  std::string opening() const;
  /// True once the peer has agreed; the rest of `input` is then the protocol's. A refusal is
  /// `unsupported`.
  Result<bool> read(std::string_view& input);
  const std::string& protocol() const { return protocol_; }
  bool has_header() const { return lines_.has_header(); }

 private:
  std::string protocol_;
  LineReader lines_;
};

/// The side that answers.
class Selection {
 public:
  /// Appends the answers to `out`. Returns the protocol once there is one that we serve; the rest
  /// of `input` is then that protocol's.
  Result<std::optional<std::string>> read(std::string_view& input, std::string& out,
                                          const std::function<bool(std::string_view)>& serves);
  bool has_header() const { return lines_.has_header(); }

 private:
  LineReader lines_;
  bool greeted_ = false;
  int refusals_ = 0;
};

}  // namespace hivekad::net
