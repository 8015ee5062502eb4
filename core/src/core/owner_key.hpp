#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad {

/// The RSA key of a record's owner, as hivemind uses it: OpenSSH's text for the public half, and
/// signatures in base64 of RSA-PSS with SHA-256. Copies are cheap. Thread-safe.
class OwnerKey {
 public:
  static OwnerKey generate();
  /// A private key in libp2p's format, PEM or DER. Any error is `invalid_argument`, but that of a
  /// failing disk.
  static Result<OwnerKey> load(const std::filesystem::path& path);
  /// A public key, from exactly the text that openssh() gives for it.
  static Result<OwnerKey> from_openssh(std::string_view text);

  /// "ssh-rsa AAAA...".
  const std::string& openssh() const;

  /// Only for a private key.
  std::string sign(std::string_view message) const;
  bool verify(std::string_view message, std::string_view signature) const;

 private:
  struct State;
  explicit OwnerKey(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// What ssh-keygen -l shows for a key in OpenSSH's text: "SHA256:...". Empty if it is no such text.
std::string fingerprint_of(std::string_view openssh);

}  // namespace hivekad
