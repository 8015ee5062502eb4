#include <fmt/format.h>

#include "common/generate/writers.hpp"

namespace hivekad::tools {
namespace {

// zsh has a `commands` of its own, which completing a program's name needs.
constexpr const char* kWithCommands = R"sh(local -a subcommands=({commands})
local command word
# Options may stand before the command.
for word in ${{words[2,CURRENT-1]}}; do
  if [[ $word == ({names}) ]]; then
    command=$word
    break
  fi
done

case $command in
{branches}esac
)sh";

std::string zsh_quoted(std::string_view text) {
  return "'" + escaped(text, "'", "'\\'") + "'";
}

std::string action_for(const Option& option) {
  const Offer offer = offer_for(option);
  switch (offer.kind) {
    case Offer::Kind::words:
      return "(" + offer.words + ")";
    case Offer::Kind::files:
      return "_files";
    case Offer::Kind::folders:
      return "_files -/";
    case Offer::Kind::commands:
      // Without the space, it would be given options that it does not know.
      return " _normal";
    default:
      return " ";
  }
}

/// A call of _arguments. `first` describes the place of a subcommand's name, if there is one.
std::string arguments(const Command& command, std::string_view first) {
  std::string text = "_arguments -S";
  const auto add = [&](std::string_view spec) { text += " \\\n    " + zsh_quoted(spec); };
  for (const Option& option : named_options(command)) {
    const std::string_view joined = option.name.starts_with("--") ? "=" : "";
    add(fmt::format("{}{}{}[{}]{}", option.repeatable ? "*" : "", option.name,
                    option.is_flag() ? "" : joined, escaped(option.help, "\\[]:", "\\"),
                    option.is_flag() ? ""
                                     : fmt::format(":{}:{}", escaped(option.value_name, ":", "\\"),
                                                   action_for(option))));
  }
  if (!first.empty()) add(first);
  for (const Option& option : command.options) {
    if (!option.is_positional()) continue;
    // With three colons, _normal sees the rest of the line as a line of its own.
    const std::string_view place = option.ends_options ? "*::" : option.repeatable ? "*" : "";
    add(fmt::format("{}:{}:{}", place, option.name, action_for(option)));
  }
  return text + "\n";
}

}  // namespace

std::string zsh_completion(const Command& program) {
  const std::string head =
      fmt::format("#compdef {0}\n# zsh completion, from `{0} --generate zsh`.\n\n", program.name);
  if (program.subcommands.empty()) return head + arguments(program, "");

  std::string commands;
  std::string names;
  std::string branches;
  for (const Command& command : program.subcommands) {
    commands += "\n  " + zsh_quoted(command.name + ":" + command.summary);
    names += (names.empty() ? "" : "|") + command.name;
    branches += fmt::format("{})\n  {}  ;;\n", command.name, arguments(command, ":command:"));
  }
  branches += fmt::format("*)\n  {}  ;;\n",
                          arguments(program, "*:command:{_describe command subcommands}"));
  return head + fmt::format(fmt::runtime(kWithCommands), fmt::arg("commands", commands + "\n"),
                            fmt::arg("names", names), fmt::arg("branches", branches));
}

}  // namespace hivekad::tools
