#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad {

/// The secret that all members of a private swarm share. Each copy is wiped when it goes.
class SwarmKey {
 public:
  using Secret = std::array<std::uint8_t, 32>;

  static SwarmKey generate();
  /// From the content of libp2p's key file, in any of its encodings. No error quotes the content.
  static Result<SwarmKey> parse(std::string_view content);
  /// Any error is `invalid_argument`, but that of a file that cannot be read.
  static Result<SwarmKey> load(const std::filesystem::path& path);

  ~SwarmKey();

  /// Makes a key file that only its owner can read. An existing file stays, and is `refused`.
  Result<> save(const std::filesystem::path& path) const;

  const Secret& secret() const { return secret_; }

 private:
  SwarmKey() = default;

  Secret secret_{};
};

}  // namespace hivekad
