#include "fuzz/harness.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include <fmt/format.h>
#include <sodium.h>

#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "core/varint.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::fuzz {
namespace {

const std::vector<Parser>& all_parsers() {
  static const std::vector<Parser> all = parsers();
  return all;
}

void write(const std::filesystem::path& path, std::string_view content) {
  // A new file, since some file systems flush one that is cut and written again.
  std::filesystem::remove(path);
  std::ofstream file(path, std::ios::binary);
  require(static_cast<bool>(file << content << std::flush), "a scratch file can be written");
}

}  // namespace

void require(bool holds, std::string_view claim) {
  if (holds) return;
  fmt::print(stderr, "it is not true that {}\n", claim);
  std::abort();
}

bool accepted(const Error* error) {
  if (error == nullptr) return true;
  const std::string shown = printable(error->message);
  require(shown == error->message, "this error is safe to print: " + shown);
  // These two may be no more than a peer's own text.
  const bool is_quoted =
      error->code == ErrorCode::handler_failed || error->code == ErrorCode::refused;
  require(is_quoted || !shown.empty(), "an error has a message");
  return false;
}

std::uint8_t take_byte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<std::uint8_t>(input.front());
  input.remove_prefix(1);
  return byte;
}

std::string step(int action, std::string_view bytes) {
  std::string out(1, static_cast<char>(action));
  append_prefixed(out, bytes);
  return out;
}

std::vector<Step> steps_of(std::string_view input) {
  constexpr std::size_t kMostSteps = 64;
  std::vector<Step> steps;
  while (!input.empty() && steps.size() < kMostSteps) {
    const std::uint8_t action = take_byte(input);
    const auto bytes = take_prefixed(input);
    steps.push_back({action, bytes ? *bytes : std::exchange(input, {})});
  }
  return steps;
}

std::filesystem::path scratch_file(std::string_view name, std::string_view content) {
  static const test::TempDir folder;
  write(folder / name, content);
  return folder / name;
}

PrivateKey fixed_key(char number) {
  init_sodium();
  std::array<std::uint8_t, crypto_sign_SEEDBYTES> seed{static_cast<std::uint8_t>(number)};
  std::array<std::uint8_t, crypto_sign_PUBLICKEYBYTES> shared{};
  std::array<std::uint8_t, crypto_sign_SECRETKEYBYTES> secret{};
  crypto_sign_seed_keypair(shared.data(), secret.data(), seed.data());
  return PrivateKey::from_protobuf(std::string("\x08\x01\x12\x40").append(as_chars(secret)))
      .value();
}

}  // namespace hivekad::fuzz

/// Writes the seeds into the folder that HIVEKAD_FUZZ_SEEDS names, before libFuzzer reads it.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace hivekad::fuzz;
  const std::vector<Parser>& all = all_parsers();
  const char* folder = std::getenv("HIVEKAD_FUZZ_SEEDS");
  for (std::size_t i = 0; folder != nullptr && i < all.size(); ++i) {
    for (std::size_t j = 0; j < all[i].seeds.size(); ++j) {
      write(fmt::format("{}/seed-{}-{}", folder, i, j), static_cast<char>(i) + all[i].seeds[j]);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hivekad::fuzz;
  std::string_view input = hivekad::as_chars({data, size});
  const Parser& parser = all_parsers()[take_byte(input) % all_parsers().size()];
  parser.run(input);
  return 0;
}
