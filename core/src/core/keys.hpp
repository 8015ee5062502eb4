#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/key_files.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

namespace hivekad {

class PublicKey {
 public:
  /// From libp2p's PublicKey message. RSA keys must have 2048 to 8192 bits.
  static Result<PublicKey> from_protobuf(std::string_view message);
  std::string to_protobuf() const;

  KeyType type() const { return type_; }
  PeerId peer_id() const;
  bool verify(std::string_view message, std::string_view signature) const;

  friend bool operator==(const PublicKey&, const PublicKey&) = default;

 private:
  friend class PrivateKey;
  PublicKey(KeyType type, std::string data) : type_(type), data_(std::move(data)) {}

  KeyType type_;
  std::string data_;  // as in the message
};

/// Copies are cheap and share one secret, which the last of them wipes. Thread-safe.
class PrivateKey {
 public:
  /// An RSA key has 2048 bits, like hivemind's.
  static PrivateKey generate(KeyType type = KeyType::ed25519);

  /// From libp2p's PrivateKey message, which is also what a key file holds.
  static Result<PrivateKey> from_protobuf(std::string_view message);
  std::string to_protobuf() const;

  KeyType type() const { return public_key().type(); }
  const PublicKey& public_key() const;
  PeerId peer_id() const { return public_key().peer_id(); }

  /// Ed25519, or with SHA-256 RSA PKCS#1 v1.5 or ECDSA in DER.
  std::string sign(std::string_view message) const;

 private:
  struct Secret;
  explicit PrivateKey(std::shared_ptr<const Secret> secret) : secret_(std::move(secret)) {}

  std::shared_ptr<const Secret> secret_;
};

/// The error is `not_found` if there is no file, and `invalid_argument` if it holds no key.
Result<PrivateKey> load_key(const std::filesystem::path& path);

/// Loads the key, whatever its type. If there is no file, it creates one with a new key of `type`
/// that only its owner can read. It never overwrites, even when two processes race.
Result<PrivateKey> load_or_create_key(const std::filesystem::path& path, KeyType type);

}  // namespace hivekad
