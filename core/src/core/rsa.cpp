#include "core/rsa.hpp"

#include <stdexcept>
#include <string>

#include <openssl/decoder.h>
#include <sodium.h>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "core/keys.hpp"
#include "core/varint.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): bytes, whose sizes are passed
namespace hivekad {
namespace {

constexpr std::string_view kPemStart = "-----BEGIN ";
constexpr const char* kIsPublic = "it holds a public key, not a private one";

Error because(std::string why) {
  return {ErrorCode::invalid_argument, std::move(why)};
}

/// From the first header on, without what editors and pasting add: marks, indents, CRs, blank
/// lines.
std::string tidy_pem(std::string_view text) {
  std::string pem;
  pem.reserve(text.size() + 1);
  for (text.remove_prefix(text.find(kPemStart)); !text.empty();) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (!trim(line).empty()) pem.append(trim(line)).push_back('\n');
  }
  return pem;
}

/// A key of any type in PEM or DER.
Result<OpenSslKey> decode_pem_or_der(std::string_view content) {
  EVP_PKEY* raw = nullptr;
  const std::unique_ptr<OSSL_DECODER_CTX, void (*)(OSSL_DECODER_CTX*)> decoder(
      OSSL_DECODER_CTX_new_for_pkey(&raw, nullptr, nullptr, nullptr, 0, nullptr, nullptr),
      OSSL_DECODER_CTX_free);
  bool wants_password = false;
  const auto on_password = [](char*, int, int, void* flag) {
    *static_cast<bool*>(flag) = true;
    return -1;
  };
  OSSL_DECODER_CTX_set_pem_password_cb(decoder.get(), on_password, &wants_password);
  const unsigned char* next = as_bytes(content.data());
  std::size_t size = content.size();
  OSSL_DECODER_from_data(decoder.get(), &next, &size);
  ERR_clear_error();
  if (raw != nullptr) return OpenSslKey(raw, EVP_PKEY_free);
  if (wants_password || content.find("ENCRYPTED") != content.npos) {
    return because("it is encrypted; `openssl pkey -in FILE -out NEW` writes a plain copy");
  }
  return because("it is damaged, or not a key in libp2p's format, PEM or DER");
}

Result<OpenSslKey> decode_libp2p(std::string_view content) {
  if (PublicKey::from_protobuf(content)) return because(kIsPublic);
  const auto identity = PrivateKey::from_protobuf(content);
  if (!identity) return identity.error();
  if (identity->type() != KeyType::rsa) {
    return because(fmt::format("it is {} key, and only RSA keys sign records",
                               identity->type() == KeyType::ed25519 ? "an Ed25519" : "an ECDSA"));
  }
  content.remove_prefix(3);
  return decode_pem_or_der(*take_prefixed(content));
}

Result<OpenSslKey> decode_any(std::string_view content) {
  const auto has = [&](std::string_view text) { return content.find(text) != content.npos; };
  if (trim(content).empty()) return because("it is empty");
  if (content.starts_with('\x08')) return decode_libp2p(content);
  if (has(std::string_view("-\0-\0-\0", 6))) return because("it was saved as UTF-16, not UTF-8");
  if (has("BEGIN OPENSSH PRIVATE KEY")) {
    return because("it is in OpenSSH's format; `ssh-keygen -p -m PEM -f FILE` converts an RSA key");
  }
  if (!has(kPemStart)) return has("ssh-") ? because(kIsPublic) : decode_pem_or_der(content);
  std::string pem = tidy_pem(content);
  auto key = decode_pem_or_der(pem);
  sodium_memzero(pem.data(), pem.size());
  return key;
}

Result<> check_private_rsa(const OpenSslKey& key) {
  if (EVP_PKEY_get_base_id(key.get()) != EVP_PKEY_RSA) {
    return fail(ErrorCode::unsupported, "its type is {}, and only RSA keys sign records",
                EVP_PKEY_get0_type_name(key.get()));
  }
  BIGNUM* secret = nullptr;
  const bool is_private = EVP_PKEY_get_bn_param(key.get(), "d", &secret) == 1;
  BN_clear_free(secret);
  const auto sound = check_rsa(key);
  return is_private ? sound : because(kIsPublic);
}

}  // namespace

OpenSslKey generate_rsa() {
  OpenSslKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{kMinRsaBits}),
                 EVP_PKEY_free);
  if (!key) throw std::runtime_error("OpenSSL cannot generate an RSA key");
  return key;
}

Result<> check_rsa(const OpenSslKey& key) {
  ERR_clear_error();
  if (!key || EVP_PKEY_get_base_id(key.get()) != EVP_PKEY_RSA) {
    return fail(ErrorCode::malformed, "the RSA key is damaged");
  }
  const int bits = EVP_PKEY_get_bits(key.get());
  if (bits < kMinRsaBits || bits > kMaxRsaBits) {
    return fail(ErrorCode::unsupported, "the RSA key has {} bits, not {} to {}", bits, kMinRsaBits,
                kMaxRsaBits);
  }
  return {};
}

Result<OpenSslKey> load_private_rsa(const std::filesystem::path& path) {
  auto content = read_file(path, kLongestKeyFile);
  if (!content && content.error().code == ErrorCode::not_found) {
    return unusable_key_file(path, "it does not exist");
  }
  if (!content) return content.error();
  auto key = decode_any(*content);
  sodium_memzero(content->data(), content->size());
  const Result<> usable = key ? check_private_rsa(*key) : key.error();
  if (!usable) return unusable_key_file(path, usable.error().message);
  return key;
}

Error unusable_key_file(const std::filesystem::path& path, std::string_view why) {
  return fail(ErrorCode::invalid_argument, "cannot use '{}' as a key file: {}",
              printable(path.string()), why);
}

}  // namespace hivekad
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
