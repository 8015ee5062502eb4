#include <fmt/format.h>

#include "common/generate/writers.hpp"

namespace hivekad::tools {
namespace {

std::string fish_quoted(std::string_view text) {
  return "'" + escaped(text, "\\'", "\\") + "'";
}

std::string switches_for(const Option& option) {
  if (option.is_flag()) return "";
  const Offer offer = offer_for(option);
  switch (offer.kind) {
    case Offer::Kind::words:
      return " -x -a " + fish_quoted(offer.words);
    case Offer::Kind::files:
      return option.is_positional() ? " -F" : " -r -F";
    case Offer::Kind::folders:
      return " -x -a '(__fish_complete_directories)'";
    case Offer::Kind::commands:
      return " -F -a '(__fish_complete_command)'";
    default:
      return " -x";
  }
}

/// Lines that each begin with `start`, which says when they hold.
std::string lines_for(const Command& command, const std::string& start) {
  std::string text;
  for (const Option& option : named_options(command)) {
    const bool is_long = option.name.starts_with("--");
    text += fmt::format("{} {} {}{} -d {}\n", start, is_long ? "-l" : "-s",
                        option.name.substr(is_long ? 2 : 1), switches_for(option),
                        fish_quoted(option.help));
  }
  for (const Option& option : command.options) {
    if (option.is_positional()) text += start + switches_for(option) + "\n";
  }
  for (const Command& sub : command.subcommands) {
    text += fmt::format("{} -a {} -d {}\n", start, sub.name, fish_quoted(sub.summary));
  }
  return text;
}

}  // namespace

std::string fish_completion(const Command& program) {
  const std::string start = "complete -c " + program.name;
  std::string text =
      fmt::format("# fish completion, from `{} --generate fish`.\n\n{} -f\n", program.name, start);
  if (program.subcommands.empty()) return text + lines_for(program, start);

  const auto when = [&](std::string_view negation, const std::string& names) {
    return fmt::format("{} -n '{}__fish_seen_subcommand_from {}'", start, negation, names);
  };
  text += lines_for(program, when("not ", command_names(program)));
  for (const Command& sub : program.subcommands) text += lines_for(sub, when("", sub.name));
  return text;
}

}  // namespace hivekad::tools
