#include "core/swarm_key.hpp"

#include <algorithm>

#include <sodium.h>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed
namespace hivekad {
namespace {

constexpr std::string_view kHeader = "/key/swarm/psk/1.0.0/";
constexpr const char* kSpace = " \t\r\n\v\f";
constexpr std::size_t kLongestFile = 64 * 1024;
constexpr std::size_t kKeyBytes = sizeof(SwarmKey::Secret);

/// A string that is wiped when it goes.
struct Wiped {
  ~Wiped() { sodium_memzero(text.data(), text.size()); }
  std::string text;
};

Error bad(std::string why) {
  return {ErrorCode::invalid_argument, std::move(why)};
}

/// The next line that is not blank. Exactly one line end goes with it, since raw bytes may follow.
std::string_view take_line(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(kSpace), rest.size()));
  const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(line.size());
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest.size()));
  return trim(line);
}

Error wrong_header(std::string_view content) {
  if (trim(content).empty()) return bad("it is empty");
  if (content.find(std::string_view("k\0e\0y\0", 6)) != content.npos) {
    return bad("it is saved as UTF-16, and must be ASCII or UTF-8");
  }
  if (content.starts_with('\x08') || content.find("-----BEGIN ") != content.npos) {
    return bad("it looks like an identity or a signing key; 'dhttool keygen' makes a swarm key");
  }
  return bad(fmt::format("its first line is not {}", kHeader));
}

/// `out` is as long as `text`, and is cut to the key.
Result<> decode_key(std::string_view encoding, std::string_view text, std::string& out) {
  std::size_t size = 0;
  if (encoding == "/base16/") {
    if (sodium_hex2bin(as_bytes(out.data()), out.size(), text.data(), text.size(), kSpace, &size,
                       nullptr) != 0) {
      return bad("the key is not pairs of hex digits");
    }
  } else if (encoding == "/base64/") {
    const int variant = text.find('=') == text.npos ? sodium_base64_VARIANT_ORIGINAL_NO_PADDING
                                                    : sodium_base64_VARIANT_ORIGINAL;
    if (sodium_base642bin(as_bytes(out.data()), out.size(), text.data(), text.size(), kSpace, &size,
                          nullptr, variant) != 0) {
      return bad("the key is not base64");
    }
  } else if (encoding == "/bin/") {
    // White space may be part of a raw key, so only that after its last byte is dropped.
    if (text.size() > kKeyBytes && trim(text.substr(kKeyBytes)).empty()) {
      text = text.substr(0, kKeyBytes);
    }
    size = text.copy(out.data(), out.size());
  } else {
    return bad("its second line is not /base16/, /base64/ or /bin/");
  }
  if (size != kKeyBytes) return bad(fmt::format("the key has {} bytes, not {}", size, kKeyBytes));
  return {};
}

}  // namespace

SwarmKey SwarmKey::generate() {
  SwarmKey key;
  fill_random(key.secret_);
  return key;
}

SwarmKey::~SwarmKey() {
  sodium_memzero(secret_.data(), secret_.size());
}

Result<SwarmKey> SwarmKey::parse(std::string_view content) {
  content = without_byte_order_mark(content);
  std::string_view rest = content;
  if (take_line(rest) != kHeader) return wrong_header(content);
  const std::string_view encoding = take_line(rest);
  Wiped bytes{std::string(rest.size(), '\0')};
  if (auto decoded = decode_key(encoding, rest, bytes.text); !decoded) return decoded.error();
  SwarmKey key;
  std::copy_n(as_bytes(bytes.text.data()), kKeyBytes, key.secret_.data());
  return key;
}

Result<SwarmKey> SwarmKey::load(const std::filesystem::path& path) {
  auto read = read_file(path, kLongestFile);
  if (!read) {
    Error error = read.error().within("the swarm key");
    if (error.code == ErrorCode::not_found) error.code = ErrorCode::invalid_argument;
    return error;
  }
  const Wiped content{std::move(*read)};
  auto key = parse(content.text);
  if (key) return key;
  return key.error().within(
      fmt::format("cannot use '{}' as a swarm key", printable(path.string())));
}

Result<> SwarmKey::save(const std::filesystem::path& path) const {
  Wiped content{fmt::format("{}\n/base16/\n", kHeader)};
  const std::size_t start = content.text.size();
  content.text.resize(start + 2 * kKeyBytes + 1);
  sodium_bin2hex(&content.text[start], 2 * kKeyBytes + 1, secret_.data(), kKeyBytes);
  content.text.back() = '\n';
  return write_file(path, content.text, {.mode = 0600, .if_exists = IfExists::refuse});
}

}  // namespace hivekad
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
