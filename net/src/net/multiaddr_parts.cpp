#include "net/multiaddr_parts.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <arpa/inet.h>
#include <sodium.h>

#include <hivekad/errors.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "core/varint.hpp"

namespace hivekad::net {
namespace {

enum class Form { none, ip4, ip6, port, name, peer, hash };

struct Protocol {
  std::string_view name;
  std::uint16_t code;
  Form form;
};

constexpr auto kProtocols = std::to_array<Protocol>({
    {"ip4", 4, Form::ip4},
    {"tcp", 6, Form::port},
    {"ip6", 41, Form::ip6},
    {"p2p", 421, Form::peer},
    {"ipfs", 421, Form::peer},
    {"dns", 53, Form::name},
    {"dns4", 54, Form::name},
    {"dns6", 55, Form::name},
    {"p2p-circuit", 290, Form::none},
    {"ip6zone", 42, Form::name},
    {"dnsaddr", 56, Form::name},
    // We cannot dial the rest, but pass them on.
    {"udp", 273, Form::port},
    {"webrtc-direct", 280, Form::none},
    {"webrtc", 281, Form::none},
    {"https", 443, Form::none},
    {"tls", 448, Form::none},
    {"sni", 449, Form::name},
    {"noise", 454, Form::none},
    {"quic", 460, Form::none},
    {"quic-v1", 461, Form::none},
    {"webtransport", 465, Form::none},
    {"certhash", 466, Form::hash},
    {"ws", 477, Form::none},
    {"wss", 478, Form::none},
    {"http", 480, Form::none},
});

constexpr std::size_t kLongestName = 255;
constexpr std::size_t kLongestQuotedPart = 64;
constexpr int kBase64Url = sodium_base64_VARIANT_URLSAFE_NO_PADDING;

const Protocol* find_protocol(std::uint64_t code) {
  const auto* found = std::ranges::find(kProtocols, code, &Protocol::code);
  return found == kProtocols.end() ? nullptr : found;
}

/// Empty for a value that has its length in front.
std::optional<std::size_t> fixed_size(Form form) {
  switch (form) {
    case Form::none:
      return 0;
    case Form::ip4:
      return 4;
    case Form::ip6:
      return 16;
    case Form::port:
      return 2;
    default:
      return std::nullopt;
  }
}

bool is_name(std::string_view text) {
  return !text.empty() && text.size() <= kLongestName && std::ranges::all_of(text, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '.' || c == '_';
  });
}

Error not_a(std::string_view what, std::string_view text) {
  return fail(ErrorCode::invalid_argument, "'{}' is not {}", printable(text, kLongestQuotedPart),
              what);
}

Result<std::string> parse_ip(Form form, std::string_view text) {
  std::string bytes(*fixed_size(form), '\0');
  const int family = form == Form::ip4 ? AF_INET : AF_INET6;
  if (text.find('\0') == text.npos &&
      inet_pton(family, std::string(text).c_str(), bytes.data()) == 1) {
    return bytes;
  }
  return not_a(form == Form::ip4 ? "an IPv4 address" : "an IPv6 address", text);
}

Result<std::string> parse_port(std::string_view text) {
  if (text.find_first_not_of("0123456789") != text.npos) return not_a("a port number", text);
  std::uint16_t port = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), port).ec != std::errc{}) {
    return fail(ErrorCode::invalid_argument, "port {} is out of range (0 to 65535)",
                printable(text, kLongestQuotedPart));
  }
  return port_bytes(port);
}

Result<std::string> parse_hash(std::string_view text) {
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  if (text.front() != 'u' ||
      sodium_base642bin(as_bytes(bytes.data()), bytes.size(), &text[1], text.size() - 1, nullptr,
                        &size, nullptr, kBase64Url) != 0) {
    return not_a("a certificate hash in base64url", text);
  }
  bytes.resize(size);
  return bytes;
}

Result<std::string> parse_value(Form form, std::string_view text) {
  switch (form) {
    case Form::ip4:
    case Form::ip6:
      return parse_ip(form, text);
    case Form::port:
      return parse_port(text);
    case Form::hash:
      return parse_hash(text);
    case Form::peer: {
      const auto peer = PeerId::parse(text);
      if (!peer) return peer.error();
      return std::string(peer->bytes());
    }
    default:
      if (!is_name(text)) return not_a("a host name", text);
      return std::string(text);
  }
}

std::string format_value(Form form, std::string_view value) {
  switch (form) {
    case Form::ip4:
    case Form::ip6: {
      std::array<char, INET6_ADDRSTRLEN> text{};
      inet_ntop(form == Form::ip4 ? AF_INET : AF_INET6, value.data(), text.data(), text.size());
      return text.data();
    }
    case Form::port:
      return std::to_string(port_number(value));
    case Form::peer:
      return PeerId::from_bytes(value)->to_string();
    case Form::hash: {
      std::string text(sodium_base64_encoded_len(value.size(), kBase64Url), '\0');
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows
      sodium_bin2base64(text.data(), text.size(), as_bytes(value.data()), value.size(), kBase64Url);
      text.pop_back();
      return "u" + text;
    }
    default:
      return std::string(value);
  }
}

/// Removes "/word" from the front and returns the word.
std::string_view take_word(std::string_view& text) {
  if (text.empty()) return {};
  const std::string_view word = text.substr(1, text.find('/', 1) - 1);
  text.remove_prefix(word.size() + 1);
  return word;
}

}  // namespace

std::optional<Part> take_part(std::string_view& bytes) {
  std::string_view rest = bytes;
  const auto code = take_varint(rest);
  const Protocol* protocol = code ? find_protocol(*code) : nullptr;
  if (protocol == nullptr) return std::nullopt;
  std::optional<std::uint64_t> size = fixed_size(protocol->form);
  if (!size) size = take_varint(rest);
  if (!size || *size > rest.size()) return std::nullopt;
  const std::string_view value = rest.substr(0, *size);
  if (protocol->form == Form::name && !is_name(value)) return std::nullopt;
  if (protocol->form == Form::peer && !PeerId::from_bytes(value)) return std::nullopt;
  bytes = rest.substr(*size);
  return Part{static_cast<PartCode>(*code), value};
}

void append_part(std::string& bytes, Part part) {
  const auto code = static_cast<std::uint64_t>(part.code);
  append_varint(bytes, code);
  if (!fixed_size(find_protocol(code)->form)) append_varint(bytes, part.value.size());
  bytes += part.value;
}

Result<> parse_part(std::string_view& text, std::string& bytes) {
  const std::string_view name = take_word(text);
  if (name.empty()) return fail(ErrorCode::invalid_argument, "it has two slashes in a row");
  const auto* protocol = std::ranges::find(kProtocols, name, &Protocol::name);
  if (protocol == kProtocols.end()) return not_a("a known protocol, such as ip4 or tcp", name);
  Result<std::string> value = std::string();
  if (protocol->form != Form::none) {
    const std::string_view word = take_word(text);
    if (word.empty()) return fail(ErrorCode::invalid_argument, "/{} needs a value after it", name);
    value = parse_value(protocol->form, word);
    if (!value) return value.error();
  }
  append_part(bytes, {static_cast<PartCode>(protocol->code), *value});
  return {};
}

std::string to_string(Part part) {
  const Protocol& protocol = *find_protocol(static_cast<std::uint64_t>(part.code));
  if (protocol.form == Form::none) return fmt::format("/{}", protocol.name);
  return fmt::format("/{}/{}", protocol.name, format_value(protocol.form, part.value));
}

std::string port_bytes(std::uint16_t port) {
  return {static_cast<char>(port >> 8), static_cast<char>(port)};
}

std::uint16_t port_number(std::string_view bytes) {
  return static_cast<std::uint16_t>(static_cast<unsigned char>(bytes[0]) << 8 |
                                    static_cast<unsigned char>(bytes[1]));
}

}  // namespace hivekad::net
