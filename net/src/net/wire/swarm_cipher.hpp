#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

#include "core/swarm_key.hpp"

namespace hivekad::net {

/// libp2p's layer for private networks. Each side sends a random nonce, and then all of its bytes
/// under XSalsa20. It authenticates nothing: with a wrong key, the layer above reads noise.
class SwarmCipher {
 public:
  static constexpr std::size_t kNonceBytes = 24;

  explicit SwarmCipher(const SwarmKey& key);

  /// What to send for `plain`. It is written over the front of `scratch`, which grows as needed.
  std::string_view seal(std::string_view plain, std::string& scratch);
  /// Decrypts in place. The result is empty while the nonce is still coming. It is `malformed` if
  /// the peer starts libp2p in the clear.
  Result<std::span<char>> open(std::span<char> input);

 private:
  /// One direction.
  struct KeyStream {
    void apply(const SwarmKey& key, std::string_view in, char* out);

    std::array<std::uint8_t, kNonceBytes> nonce{};
    std::size_t nonce_bytes = 0;  // sent or received so far
    std::uint64_t position = 0;
  };

  SwarmKey key_;
  KeyStream sending_;
  KeyStream receiving_;
};

}  // namespace hivekad::net
