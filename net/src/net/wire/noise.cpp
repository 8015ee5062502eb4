#include "net/wire/noise.hpp"

#include <algorithm>
#include <utility>

#include <protozero/pbf_writer.hpp>
#include <sodium.h>

#include <hivekad/errors.hpp>

#include "core/crypto.hpp"
#include "core/protobuf.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed or fixed
namespace hivekad::net {
namespace {

constexpr std::string_view kPattern = "Noise_XX_25519_ChaChaPoly_SHA256";  // fills a hash exactly
constexpr std::string_view kSignaturePrefix = "noise-libp2p-static-key:";
constexpr std::string_view kVoucherPrefix = "hivekad-stand-in:";
constexpr std::string_view kAesGcm = "AESGCM";
constexpr std::size_t kKeyBytes = 32;
constexpr std::size_t kMaxEarlyProtocols = 8;

enum PayloadField : std::uint32_t { kIdentityKey = 1, kSignature = 2, kExtensions = 4 };
/// The last four are our own, far from the numbers that libp2p assigns. Other peers ignore them.
enum ExtensionField : std::uint32_t {
  kMuxersField = 2,
  kSponsorKey = 26731,
  kVoucher = 26732,
  kEarlyProtocol = 26733,
  kCipher = 26734
};

SecretBytes hmac(const SecretBytes& key, std::string_view data, std::string_view more = {}) {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, key.data(), key.size());
  crypto_auth_hmacsha256_update(&state, as_bytes(data.data()), data.size());
  crypto_auth_hmacsha256_update(&state, as_bytes(more.data()), more.size());
  SecretBytes out{};
  crypto_auth_hmacsha256_final(&state, out.data());
  return out;
}

/// Noise's HKDF with two outputs.
std::pair<SecretBytes, SecretBytes> derive(const SecretBytes& chain, std::string_view input) {
  const SecretBytes key = hmac(chain, input);
  const SecretBytes first = hmac(key, "\x01");
  return {first, hmac(key, as_chars(first), "\x02")};
}

void append_record(std::string& out, std::string_view message) {
  out += {static_cast<char>(message.size() >> 8), static_cast<char>(message.size())};
  out += message;
}

std::string signed_text(std::string_view static_key) {
  return std::string(kSignaturePrefix).append(static_key);
}

std::string vouched_text(const PeerId& ephemeral) {
  return std::string(kVoucherPrefix).append(ephemeral.bytes());
}

Error broken(std::string_view why) {
  return fail(ErrorCode::malformed, "the Noise handshake failed: {}", why);
}

Error bad_ephemeral() {
  return broken("the peer's ephemeral key is unusable");
}

}  // namespace

DhKeyPair::DhKeyPair() {
  fill_random(secret);
  crypto_scalarmult_base(shared.data(), secret.data());
}

NoiseIdentity::NoiseIdentity(const PrivateKey& key, std::string_view muxer,
                             const std::optional<PrivateKey>& sponsor,
                             std::span<const std::string> early_protocols, bool offers_aes_gcm)
    : lists_yamux(muxer == kYamuxProtocol),
      lists_aes_gcm(offers_aes_gcm && fastest_aead() == Aead::aes_gcm) {
  protozero::pbf_writer writer(payload);
  writer.add_bytes(kIdentityKey, key.public_key().to_protobuf());
  writer.add_bytes(kSignature, key.sign(signed_text(as_chars(key_pair.shared))));
  protozero::pbf_writer extensions(writer, kExtensions);  // left out if it stays empty
  if (!muxer.empty()) extensions.add_bytes(kMuxersField, muxer.data(), muxer.size());
  for (const std::string& name : early_protocols) extensions.add_bytes(kEarlyProtocol, name);
  if (lists_aes_gcm) extensions.add_bytes(kCipher, kAesGcm.data(), kAesGcm.size());
  if (!sponsor || sponsor->public_key() == key.public_key()) return;
  extensions.add_bytes(kSponsorKey, sponsor->public_key().to_protobuf());
  extensions.add_bytes(kVoucher, sponsor->sign(vouched_text(key.peer_id())));
}

NoiseHandshake::NoiseHandshake(Role role, const NoiseIdentity& identity)
    : role_(role), identity_(identity) {
  std::ranges::copy(kPattern, hash_.begin());
  std::ranges::copy(kPattern, chaining_key_.begin());
  mix_hash("");  // the prologue
}

void NoiseHandshake::start(std::string& out) {
  const std::string_view key = as_chars(ephemeral_.emplace().shared);
  mix_hash(key);
  mix_hash("");  // the payload
  append_record(out, key);
}

Result<> NoiseHandshake::read(std::span<char> message, std::string& out) {
  std::string reply;
  if (role_ == Role::dialler) {  // e, ee, s, es; then s, se
    if (!read_ephemeral(message) || !mix_dh(*ephemeral_, remote_ephemeral_)) return bad_ephemeral();
    if (auto identified = read_identity(message); !identified) return identified;
  } else if (!ephemeral_) {  // e; then e, ee, s, es
    if (!read_ephemeral(message)) return bad_ephemeral();
    mix_hash({message.data(), message.size()});
    reply = as_chars(ephemeral_.emplace().shared);
    mix_hash(reply);
    if (!mix_dh(*ephemeral_, remote_ephemeral_)) return bad_ephemeral();
  } else {  // s, se
    return read_identity(message);
  }
  if (!write_identity(reply)) return bad_ephemeral();
  append_record(out, reply);
  return {};
}

SecureChannel NoiseHandshake::split() const {
  auto [sending, receiving] = derive(chaining_key_, "");
  if (role_ == Role::listener) sending.swap(receiving);
  return {Cipher(sending, aead()), Cipher(receiving, aead())};
}

void NoiseHandshake::mix_hash(std::string_view data) {
  hash_ = sha256(std::string(as_chars(hash_)).append(data));
}

bool NoiseHandshake::mix_dh(const DhKeyPair& ours, std::string_view theirs) {
  SecretBytes agreed{};
  if (crypto_scalarmult(agreed.data(), ours.secret.data(), as_bytes(theirs.data())) != 0) {
    return false;
  }
  const auto [chain, key] = derive(chaining_key_, as_chars(agreed));
  chaining_key_ = chain;
  cipher_.emplace(key);
  return true;
}

void NoiseHandshake::encrypt_and_hash(std::string_view plain, std::string& out) {
  std::string sealed(plain.size() + Cipher::kTagBytes, '\0');
  cipher_->encrypt(plain, sealed.data(), as_chars(hash_));
  mix_hash(sealed);
  out += sealed;
}

std::optional<std::string_view> NoiseHandshake::decrypt_and_hash(std::span<char> sealed) {
  const auto before = hash_;
  mix_hash({sealed.data(), sealed.size()});
  return cipher_->decrypt(sealed, as_chars(before));
}

bool NoiseHandshake::read_ephemeral(std::span<char>& message) {
  if (message.size() < kKeyBytes) return false;
  remote_ephemeral_.assign(message.data(), kKeyBytes);
  message = message.subspan(kKeyBytes);
  mix_hash(remote_ephemeral_);
  return true;
}

bool NoiseHandshake::write_identity(std::string& message) {
  encrypt_and_hash(as_chars(identity_.key_pair.shared), message);
  if (!mix_dh(identity_.key_pair, remote_ephemeral_)) return false;
  encrypt_and_hash(identity_.payload, message);
  return true;
}

Result<> NoiseHandshake::read_identity(std::span<char> message) {
  constexpr std::size_t kSealedKey = kKeyBytes + Cipher::kTagBytes;
  if (message.size() < kSealedKey) return broken("a message is too short");
  const auto static_key = decrypt_and_hash(message.first(kSealedKey));
  if (!static_key) return broken("the peer's static key does not decrypt");
  if (!mix_dh(*ephemeral_, *static_key)) return broken("the peer's static key is unusable");
  const auto payload = decrypt_and_hash(message.subspan(kSealedKey));
  if (!payload) return broken("the peer's identity does not decrypt");
  return check_payload(*payload, *static_key);
}

Result<> NoiseHandshake::check_payload(std::string_view payload, std::string_view static_key) {
  std::string_view identity_key;
  std::string_view signature;
  std::string_view extensions;
  std::string_view sponsor_key;
  std::string_view voucher;
  const auto read_field = [&](std::uint32_t field, std::string_view bytes) {
    if (field == kIdentityKey) identity_key = bytes;
    if (field == kSignature) signature = bytes;
    if (field == kExtensions) extensions = bytes;
  };
  const auto read_extension = [&](std::uint32_t field, std::string_view bytes) {
    if (field == kMuxersField && bytes == kYamuxProtocol) peer_lists_yamux_ = true;
    if (field == kCipher && bytes == kAesGcm) peer_lists_aes_gcm_ = true;
    if (field == kSponsorKey) sponsor_key = bytes;
    if (field == kVoucher) voucher = bytes;
    if (field == kEarlyProtocol && early_protocols_.size() < kMaxEarlyProtocols)
      early_protocols_.emplace_back(bytes);
  };
  if (!for_each_bytes_field(payload, read_field) ||
      !for_each_bytes_field(extensions, read_extension)) {
    return broken("the peer's identity is not protobuf");
  }
  const auto key = PublicKey::from_protobuf(identity_key);
  if (!key) return key.error().within("cannot use the peer's identity key");
  if (!key->verify(signed_text(static_key), signature)) {
    return broken("the peer's signature is wrong");
  }
  peer_ = key->peer_id();
  const auto sponsor = PublicKey::from_protobuf(sponsor_key);
  if (sponsor && sponsor->verify(vouched_text(peer_), voucher)) sponsor_ = sponsor->peer_id();
  return {};
}

}  // namespace hivekad::net
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
