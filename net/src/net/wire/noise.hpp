#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

#include "core/keys.hpp"
#include "net/wire/role.hpp"
#include "net/wire/secure_channel.hpp"

namespace hivekad::net {

constexpr std::string_view kNoiseProtocol = "/noise";
constexpr std::string_view kYamuxProtocol = "/yamux/1.0.0";

struct DhKeyPair {
  /// A fresh X25519 pair.
  DhKeyPair();

  SecretBytes secret{};
  std::array<std::uint8_t, 32> shared{};
};

/// A static Noise key and the payload that ties it to a peer id. One serves all of a host's
/// handshakes, so the identity key signs only once.
struct NoiseIdentity {
  /// An empty `muxer` leaves out the extension. A `sponsor` other than `key` vouches for it.
  explicit NoiseIdentity(const PrivateKey& key, std::string_view muxer = kYamuxProtocol,
                         const std::optional<PrivateKey>& sponsor = {},
                         std::span<const std::string> early_protocols = {},
                         bool offers_aes_gcm = true);

  DhKeyPair key_pair;
  std::string payload;
  bool lists_yamux;
  bool lists_aes_gcm;
};

/// Noise_XX_25519_ChaChaPoly_SHA256, with libp2p's payloads.
class NoiseHandshake {
 public:
  /// The identity must outlive the handshake.
  NoiseHandshake(Role role, const NoiseIdentity& identity);

  /// Appends the first message, with its length. For the dialler only.
  void start(std::string& out);
  /// Takes a message without its length, and appends the reply if there is one.
  Result<> read(std::span<char> message, std::string& out);

  bool done() const { return !peer_.empty(); }
  /// The rest are valid once it is done.
  const PeerId& peer() const { return peer_; }
  /// Who vouches for the peer. Empty if nobody does.
  const PeerId& sponsor() const { return sponsor_; }
  /// Some of the protocols that it serves, a round trip before identify tells them.
  const std::vector<std::string>& early_protocols() const { return early_protocols_; }
  /// Whether both sides listed yamux, so that it must not be negotiated again.
  bool muxer_agreed() const { return identity_.lists_yamux && peer_lists_yamux_; }
  /// That of the records after the handshake.
  Aead aead() const {
    return identity_.lists_aes_gcm && peer_lists_aes_gcm_ ? Aead::aes_gcm : Aead::chacha20_poly1305;
  }
  SecureChannel split() const;

 private:
  void mix_hash(std::string_view data);
  [[nodiscard]] bool mix_dh(const DhKeyPair& ours, std::string_view theirs);
  void encrypt_and_hash(std::string_view plain, std::string& out);
  std::optional<std::string_view> decrypt_and_hash(std::span<char> sealed);

  [[nodiscard]] bool read_ephemeral(std::span<char>& message);
  /// The "s" token, its exchange and the payload, which end messages two and three alike.
  [[nodiscard]] bool write_identity(std::string& message);
  Result<> read_identity(std::span<char> message);
  Result<> check_payload(std::string_view payload, std::string_view static_key);

  Role role_;
  const NoiseIdentity& identity_;
  std::optional<DhKeyPair> ephemeral_;
  std::string remote_ephemeral_;
  std::array<std::uint8_t, 32> hash_{};
  SecretBytes chaining_key_{};
  std::optional<Cipher> cipher_;
  PeerId peer_;
  PeerId sponsor_;
  std::vector<std::string> early_protocols_;
  bool peer_lists_yamux_ = false;
  bool peer_lists_aes_gcm_ = false;
};

}  // namespace hivekad::net
