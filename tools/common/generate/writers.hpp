#pragma once

#include <string>
#include <string_view>

#include "common/command_line.hpp"

namespace hivekad::tools {

// Each takes a program in which every command lists all that may be given to it: its own options,
// then the program's, then those that the parser adds.
std::string man_page(const Command& program);
std::string bash_completion(const Command& program);
std::string zsh_completion(const Command& program);
std::string fish_completion(const Command& program);

/// What a shell can offer for an option's value.
struct Offer {
  enum class Kind { nothing, words, files, folders, commands };
  Kind kind = Kind::nothing;
  /// With spaces between them.
  std::string words;
};
Offer offer_for(const Option& option);

/// The options that are not positional, with one more for each `list_name`.
Options named_options(const Command& command);

/// The names of the subcommands, with spaces between them.
std::string command_names(const Command& program);

/// The text with `before` in front of each of the `characters`.
std::string escaped(std::string_view text, std::string_view characters, std::string_view before);

}  // namespace hivekad::tools
