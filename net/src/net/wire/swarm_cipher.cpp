#include "net/wire/swarm_cipher.hpp"

#include <algorithm>

#include <sodium.h>

#include <hivekad/errors.hpp>

#include "core/crypto.hpp"
#include "net/wire/multistream.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed
namespace hivekad::net {

void SwarmCipher::KeyStream::apply(const SwarmKey& key, std::string_view in, char* out) {
  constexpr std::size_t kBlockBytes = 64;
  const auto run = [&](const char* from, char* to, std::size_t size) {
    crypto_stream_xsalsa20_xor_ic(as_bytes(to), as_bytes(from), size, nonce.data(),
                                  position / kBlockBytes, key.secret().data());
  };
  // libsodium starts only at a whole block, so the rest of a begun one is done at its place in one.
  if (const std::size_t used = position % kBlockBytes; used != 0) {
    std::array<char, kBlockBytes> block{};
    const std::size_t count = in.copy(block.data() + used, kBlockBytes - used);
    run(block.data(), block.data(), block.size());
    out = std::copy_n(block.data() + used, count, out);
    in.remove_prefix(count);
    position += count;
  }
  if (!in.empty()) run(in.data(), out, in.size());
  position += in.size();
}

SwarmCipher::SwarmCipher(const SwarmKey& key) : key_(key) {
  fill_random(sending_.nonce);
}

std::string_view SwarmCipher::seal(std::string_view plain, std::string& scratch) {
  if (plain.empty()) return {};
  const std::size_t head = kNonceBytes - sending_.nonce_bytes;
  sending_.nonce_bytes = kNonceBytes;
  if (scratch.size() < head + plain.size()) scratch.resize(head + plain.size());
  as_chars(sending_.nonce).copy(scratch.data(), head);
  sending_.apply(key_, plain, scratch.data() + head);
  return {scratch.data(), head + plain.size()};
}

Result<std::span<char>> SwarmCipher::open(std::span<char> input) {
  if (std::size_t& known = receiving_.nonce_bytes; known < kNonceBytes) {
    const std::size_t count = std::min(input.size(), kNonceBytes - known);
    std::copy_n(as_bytes(input.data()), count, receiving_.nonce.data() + known);
    known += count;
    input = input.subspan(count);
    // This greeting is shorter than a nonce, and its sender may be waiting for ours.
    if (as_chars(receiving_.nonce).starts_with(kMultistreamHeader)) {
      return fail(ErrorCode::malformed,
                  "the peer has no swarm key, and this node has one: only one of the two is in a "
                  "private swarm");
    }
  }
  if (!input.empty()) receiving_.apply(key_, {input.data(), input.size()}, input.data());
  return input;
}

}  // namespace hivekad::net
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
