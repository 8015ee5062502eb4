#include <algorithm>

#include <hivekad/errors.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/text.hpp>

namespace hivekad {
namespace {

constexpr std::string_view kBase58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
constexpr std::size_t kLongestText = 64;
constexpr char kIdentityHash = 0x00;
constexpr char kSha256Hash = 0x12;

/// Rewrites a big-endian number in another base. Each leading zero stays one zero.
std::string rebase(std::string_view digits, unsigned from, unsigned to) {
  std::string out;
  for (const unsigned char digit : digits) {
    unsigned carry = digit;
    for (char& place : out) {
      carry += static_cast<unsigned char>(place) * from;
      place = static_cast<char>(carry % to);
      carry /= to;
    }
    for (; carry != 0; carry /= to) out += static_cast<char>(carry % to);
  }
  out.append(std::min(digits.find_first_not_of('\0'), digits.size()), '\0');
  std::ranges::reverse(out);
  return out;
}

}  // namespace

Result<PeerId> PeerId::from_bytes(std::string_view multihash) {
  PeerId peer;
  const bool framed = multihash.size() > 2 && multihash.size() <= peer.bytes_.size() &&
                      static_cast<unsigned char>(multihash[1]) == multihash.size() - 2;
  if (!framed ||
      (multihash[0] != kIdentityHash && (multihash[0] != kSha256Hash || multihash[1] != 32))) {
    return fail(ErrorCode::malformed, "{} bytes that are not a peer id", multihash.size());
  }
  std::ranges::copy(multihash, peer.bytes_.begin());
  peer.size_ = static_cast<std::uint8_t>(multihash.size());
  return peer;
}

Result<PeerId> PeerId::parse(std::string_view text) {
  text = trim(text);
  const auto invalid = [&](std::string_view why) {
    return fail(ErrorCode::invalid_argument, "'{}' is not a peer id: {}",
                printable(text, kLongestText), why);
  };
  if (text.size() > kLongestText) return invalid("it is too long");
  std::string digits;
  for (const char letter : text) {
    const auto digit = kBase58.find(letter);
    if (digit == kBase58.npos) {
      return invalid(fmt::format("base 58 has no '{}'", printable({&letter, 1})));
    }
    digits += static_cast<char>(digit);
  }
  auto peer = from_bytes(rebase(digits, 58, 256));
  if (!peer) return invalid("expected 52 characters from 12D3Koo on, or 46 from Qm on");
  return peer;
}

std::string PeerId::to_string() const {
  std::string text = rebase(bytes(), 256, 58);
  for (char& digit : text) digit = kBase58[static_cast<unsigned char>(digit)];
  return text;
}

}  // namespace hivekad
