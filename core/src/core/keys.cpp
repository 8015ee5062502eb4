#include "core/keys.hpp"

#include <array>
#include <optional>
#include <stdexcept>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>
#include <sodium.h>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "core/ecdsa.hpp"
#include "core/rsa.hpp"
#include "core/varint.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed or fixed
namespace hivekad {
namespace {

constexpr std::size_t kLongestInlineKey = 42;
constexpr char kTypeTag = 0x08;
constexpr char kDataTag = 0x12;

struct KeyMessage {
  KeyType type;
  std::string_view data;
};

// libp2p requires both fields, in this order and nothing else, since ids are hashes of the bytes.
std::string encode(KeyType type, std::string_view data) {
  std::string message{kTypeTag, static_cast<char>(type), kDataTag};
  append_prefixed(message, data);
  return message;
}

Result<KeyMessage> decode(std::string_view message) {
  const Error not_a_key = fail(ErrorCode::malformed, "it is not a key in libp2p's format");
  if (message.size() < 4 || message[0] != kTypeTag || message[2] != kDataTag) return not_a_key;
  const char type = message[1];
  message.remove_prefix(3);
  const auto data = take_prefixed(message);
  if (!data) return fail(ErrorCode::malformed, "the key is cut short");
  // An editor may have added a line end to a key file.
  if (!trim(message).empty()) return not_a_key;
  if (static_cast<unsigned char>(type) > static_cast<unsigned>(KeyType::ecdsa)) return not_a_key;
  return KeyMessage{static_cast<KeyType>(type), *data};
}

/// For any type but Ed25519.
OpenSslKey parse_public(KeyType type, std::string_view data) {
  return type == KeyType::rsa ? parse_public_der(data) : parse_public_ecdsa(type, data);
}

Error damaged(KeyType type) {
  return fail(ErrorCode::malformed, "the {} key is damaged",
              type == KeyType::rsa ? "RSA" : "ECDSA");
}

Result<> check(KeyType type, const OpenSslKey& key) {
  if (type == KeyType::rsa) return check_rsa(key);
  return key ? Result<>() : damaged(type);
}

}  // namespace

Result<PublicKey> PublicKey::from_protobuf(std::string_view message) {
  const auto key = decode(message);
  if (!key) return key.error();
  if (key->type != KeyType::ed25519) {
    if (auto sound = check(key->type, parse_public(key->type, key->data)); !sound)
      return sound.error();
  } else if (key->data.size() != crypto_sign_PUBLICKEYBYTES) {
    return fail(ErrorCode::malformed, "an Ed25519 public key has 32 bytes, not {}",
                key->data.size());
  }
  return PublicKey(key->type, std::string(key->data));
}

std::string PublicKey::to_protobuf() const {
  return encode(type_, data_);
}

PeerId PublicKey::peer_id() const {
  const std::string message = to_protobuf();
  const bool whole = message.size() <= kLongestInlineKey;
  std::string multihash(1, whole ? '\x00' : '\x12');
  append_prefixed(multihash, whole ? message : std::string(as_chars(sha256(message))));
  return PeerId::from_bytes(multihash).value();
}

bool PublicKey::verify(std::string_view message, std::string_view signature) const {
  if (type_ == KeyType::ed25519) {
    init_sodium();
    return signature.size() == crypto_sign_BYTES &&
           crypto_sign_verify_detached(as_bytes(signature.data()), as_bytes(message.data()),
                                       message.size(), as_bytes(data_.data())) == 0;
  }
  const OpenSslKey key = parse_public(type_, data_);
  const Digest digest(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool valid =
      key && digest &&
      EVP_DigestVerifyInit(digest.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
      EVP_DigestVerify(digest.get(), as_bytes(signature.data()), signature.size(),
                       as_bytes(message.data()), message.size()) == 1;
  ERR_clear_error();
  return valid;
}

struct PrivateKey::Secret {
  /// From an Ed25519 seed.
  explicit Secret(const std::uint8_t* seed) : public_key(KeyType::ed25519, std::string(32, '\0')) {
    init_sodium();
    crypto_sign_seed_keypair(as_bytes(public_key.data_.data()), ed25519.data(), seed);
  }
  Secret(KeyType type, OpenSslKey key)
      : other(std::move(key)),
        public_key(type, type == KeyType::secp256k1 ? secp256k1_public_data(other)
                                                    : to_der(i2d_PUBKEY, other.get())) {}
  ~Secret() { sodium_memzero(ed25519.data(), ed25519.size()); }

  std::array<std::uint8_t, crypto_sign_SECRETKEYBYTES> ed25519{};
  /// For any type but Ed25519.
  OpenSslKey other{nullptr, EVP_PKEY_free};
  PublicKey public_key;
};

PrivateKey PrivateKey::generate(KeyType type) {
  if (type != KeyType::ed25519) {
    return PrivateKey(std::make_shared<Secret>(
        type, type == KeyType::rsa ? generate_rsa() : generate_ecdsa(type)));
  }
  std::array<std::uint8_t, crypto_sign_SEEDBYTES> seed{};
  fill_random(seed);
  PrivateKey key(std::make_shared<Secret>(seed.data()));
  sodium_memzero(seed.data(), seed.size());
  return key;
}

Result<PrivateKey> PrivateKey::from_protobuf(std::string_view message) {
  const auto decoded = decode(message);
  if (!decoded) return decoded.error();
  const std::string_view data = decoded->data;
  if (const KeyType type = decoded->type; type != KeyType::ed25519) {
    OpenSslKey parsed = type == KeyType::rsa ? parse_private_der(EVP_PKEY_RSA, data)
                                             : parse_private_ecdsa(type, data);
    if (auto sound = check(type, parsed); !sound) return sound.error();
    PrivateKey key(std::make_shared<Secret>(type, std::move(parsed)));
    if (!key.public_key().verify("", key.sign(""))) return damaged(type);
    return key;
  }
  // The seed and the public key, which old files repeat.
  if (data.size() != 64 && data.size() != 96) {
    return fail(ErrorCode::malformed, "an Ed25519 private key has 64 bytes, not {}", data.size());
  }
  PrivateKey key(std::make_shared<Secret>(as_bytes(data.data())));
  if (key.public_key().data_ != data.substr(32, 32)) {
    return fail(ErrorCode::malformed, "the Ed25519 key is damaged: its halves do not match");
  }
  return key;
}

std::string PrivateKey::to_protobuf() const {
  if (type() == KeyType::secp256k1) return encode(type(), secp256k1_private_data(secret_->other));
  if (secret_->other) return encode(type(), to_der(i2d_PrivateKey, secret_->other.get()));
  return encode(KeyType::ed25519, as_chars(secret_->ed25519));
}

const PublicKey& PrivateKey::public_key() const {
  return secret_->public_key;
}

std::string PrivateKey::sign(std::string_view message) const {
  EVP_PKEY* const key = secret_->other.get();
  if (key == nullptr) {
    std::string signature(crypto_sign_BYTES, '\0');
    crypto_sign_detached(as_bytes(signature.data()), nullptr, as_bytes(message.data()),
                         message.size(), secret_->ed25519.data());
    return signature;
  }
  auto size = static_cast<std::size_t>(EVP_PKEY_get_size(key));
  std::string signature(size, '\0');
  const Digest digest(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!digest || EVP_DigestSignInit(digest.get(), nullptr, EVP_sha256(), nullptr, key) != 1 ||
      EVP_DigestSign(digest.get(), as_bytes(signature.data()), &size, as_bytes(message.data()),
                     message.size()) != 1) {
    // Only a damaged key gets here, and from_protobuf() refuses it because this does not verify.
    ERR_clear_error();
    return {};
  }
  signature.resize(size);
  return type() == KeyType::secp256k1 ? with_low_s(signature) : signature;
}

Result<PrivateKey> load_key(const std::filesystem::path& path) {
  auto content = read_file(path, kLongestKeyFile);
  if (!content) return content.error();
  auto key = PrivateKey::from_protobuf(*content);
  std::string why = key ? "" : key.error().message;
  if (content->empty()) why = "it is empty";
  if (content->find("-----BEGIN ") != std::string::npos) {
    why = "it is a PEM or OpenSSH key, not one in libp2p's format";
  }
  if (!key && PublicKey::from_protobuf(*content)) why = "it holds a public key, not a private one";
  sodium_memzero(content->data(), content->size());
  if (key) return key;
  return unusable_key_file(path, why);
}

Result<PrivateKey> load_or_create_key(const std::filesystem::path& path, KeyType type) {
  auto existing = load_key(path);
  if (existing || existing.error().code != ErrorCode::not_found) return existing;
  PrivateKey key = PrivateKey::generate(type);
  std::string content = key.to_protobuf();
  const auto written = write_file(path, content, {.mode = 0400, .if_exists = IfExists::refuse});
  sodium_memzero(content.data(), content.size());
  if (written) return key;
  // Another process got there first, and both must end up with its key.
  if (written.error().code == ErrorCode::refused) return load_key(path);
  return written.error();
}

}  // namespace hivekad
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
