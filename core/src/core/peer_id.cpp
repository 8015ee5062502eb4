#include <algorithm>
#include <array>

#include <hivekad/errors.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/text.hpp>

namespace hivekad {
namespace {

constexpr std::string_view kBase58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
constexpr std::size_t kLongestText = 100;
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

/// How the rest of a text is written, by the multibase letter in front of it.
struct Base {
  std::string_view prefixes;
  std::string_view alphabet;
  /// If not 0, each letter is that many bits. Otherwise the text is one number.
  unsigned bits = 0;
  bool ignores_case = false;
};

constexpr auto kBases = std::to_array<Base>({
    {"bB", "abcdefghijklmnopqrstuvwxyz234567", 5, true},
    {"kK", "0123456789abcdefghijklmnopqrstuvwxyz", 0, true},
    {"fF", "0123456789abcdef", 4, true},
    {"u", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", 6},
    {"z", kBase58},
});

/// A CID of version 1 whose content is a libp2p key.
constexpr std::string_view kCidPrefix = "\x01\x72";

Result<std::string> decode_digits(std::string_view text, const Base& base) {
  std::string digits;
  for (const char letter : text) {
    const bool is_folded = base.ignores_case && letter >= 'A' && letter <= 'Z';
    const auto digit =
        base.alphabet.find(is_folded ? static_cast<char>(letter - 'A' + 'a') : letter);
    if (digit == base.alphabet.npos) {
      return fail(ErrorCode::invalid_argument, "base {} has no '{}'", base.alphabet.size(),
                  printable({&letter, 1}));
    }
    digits += static_cast<char>(digit);
  }
  if (base.bits == 0) return rebase(digits, base.alphabet.size(), 256);
  std::string bytes;
  unsigned pending = 0;
  unsigned bits = 0;
  for (const unsigned char digit : digits) {
    pending = pending << base.bits | digit;
    bits += base.bits;
    if (bits >= 8) bytes += static_cast<char>(pending >> (bits -= 8));
  }
  return bytes;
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
  const auto* base = std::ranges::find_if(
      kBases, [&](const Base& one) { return text.find_first_of(one.prefixes) == 0; });
  const bool is_cid = base != kBases.end();
  const auto bytes =
      is_cid ? decode_digits(text.substr(1), *base) : decode_digits(text, {{}, kBase58});
  if (!bytes) return invalid(bytes.error().message);
  const bool is_key = is_cid && bytes->starts_with(kCidPrefix);
  if (is_cid && !is_key && bytes->starts_with(kCidPrefix[0]))
    return invalid("it is the CID of some content, and not of a key");
  auto peer = from_bytes(is_key ? bytes->substr(kCidPrefix.size()) : is_cid ? "" : *bytes);
  if (!peer) return invalid("expected 52 characters from 12D3Koo on, or 46 from Qm on");
  return peer;
}

std::string PeerId::to_string() const {
  std::string text = rebase(bytes(), 256, 58);
  for (char& digit : text) digit = kBase58[static_cast<unsigned char>(digit)];
  return text;
}

}  // namespace hivekad
