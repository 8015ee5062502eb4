#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad::net {

/// The multicodec numbers of the parts that we act on.
enum class PartCode : std::uint16_t {
  ip4 = 4,
  tcp = 6,
  ip6 = 41,
  ip6zone = 42,
  dns = 53,
  dns4 = 54,
  dns6 = 55,
  dnsaddr = 56,
  p2p_circuit = 290,
  p2p = 421,
};

/// One step of a multiaddr, such as /tcp/4001, with its value in binary.
struct Part {
  PartCode code;
  std::string_view value;
};

/// Removes a part from the front of a binary address. Empty at the end, or for a part that is
/// unknown, cut short or has an impossible value.
std::optional<Part> take_part(std::string_view& bytes);
void append_part(std::string& bytes, Part part);

/// Removes "/name" or "/name/value" from the front of `text`, and appends it to `bytes`.
Result<> parse_part(std::string_view& text, std::string& bytes);
std::string to_string(Part part);

std::string port_bytes(std::uint16_t port);
std::uint16_t port_number(std::string_view bytes);

}  // namespace hivekad::net
