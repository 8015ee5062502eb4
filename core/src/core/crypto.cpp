#include "core/crypto.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <sodium.h>

namespace hivekad {
namespace {

#ifdef HIVEKAD_CARRIES_OPENSSL
/// This copy would look for its settings in a folder of the machine that built it, and the system's
/// settings may name modules that it cannot load.
[[gnu::constructor]] void start_openssl_without_settings() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}
#endif

template <std::size_t N>
std::array<std::uint8_t, N> digest(const EVP_MD* algorithm,
                                   std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(),
                                                                      EVP_MD_CTX_free);
  const auto add = [&](std::string_view part) {
    return EVP_DigestUpdate(state.get(), part.data(), part.size()) == 1;
  };
  std::array<std::uint8_t, N> out{};
  if (!state || EVP_DigestInit_ex(state.get(), algorithm, nullptr) != 1 ||
      !std::ranges::all_of(parts, add) ||
      EVP_DigestFinal_ex(state.get(), out.data(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute a hash; check its configuration");
  }
  return out;
}

}  // namespace

// The algorithms are fetched once, since finding one costs more than hashing a short key.
std::array<std::uint8_t, 20> sha1(std::initializer_list<std::string_view> parts) {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA1", nullptr);
  return digest<20>(algorithm, parts);
}

std::array<std::uint8_t, 20> sha1(std::string_view data) {
  return sha1({data});
}

std::array<std::uint8_t, 32> sha256(std::string_view data) {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return digest<32>(algorithm, {data});
}

void init_sodium() {
  static const bool ready = sodium_init() >= 0;
  if (!ready) throw std::runtime_error("libsodium cannot start");
}

void fill_random(std::span<std::uint8_t> out) {
  init_sodium();
  randombytes_buf(out.data(), out.size());
}

std::uint64_t random_u64() {
  std::uint64_t number = 0;
  fill_random({reinterpret_cast<std::uint8_t*>(&number), sizeof number});
  return number;
}

}  // namespace hivekad
