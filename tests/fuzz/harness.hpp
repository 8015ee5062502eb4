#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/result.hpp>

#include "core/keys.hpp"

namespace hivekad::fuzz {

struct Parser {
  void (*run)(std::string_view input);
  /// Sound inputs to start from.
  std::vector<std::string> seeds;
};

/// Each program defines this. An input's first byte picks the parser that gets the rest.
std::vector<Parser> parsers();

/// Ends the run as a finding unless the claim holds.
void require(bool holds, std::string_view claim);

/// Whether the parser took the input. If not, its message must be one line that is safe to print.
bool accepted(const Error* error);
template <class T>
bool accepted(const Result<T>& result) {
  return accepted(result ? nullptr : &result.error());
}

/// Removes a byte from the front, or gives 0 if there is none.
std::uint8_t take_byte(std::string_view& input);

/// Several inputs in one, each after a byte that says what to do with it.
struct Step {
  std::uint8_t action;
  std::string_view bytes;
};
std::string step(int action, std::string_view bytes = {});
std::vector<Step> steps_of(std::string_view input);

/// Writes a file into a folder that goes when the program ends.
std::filesystem::path scratch_file(std::string_view name, std::string_view content);

/// The same Ed25519 key in every run, so that a finding can be replayed.
PrivateKey fixed_key(char number);

}  // namespace hivekad::fuzz
