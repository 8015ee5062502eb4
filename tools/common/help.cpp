#include "common/help.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace hivekad::tools {
namespace {

constexpr std::size_t kNameColumns = 26;

std::string row(const std::string& name, const std::string& text) {
  const std::string gap = name.size() < kNameColumns ? std::string(kNameColumns - name.size(), ' ')
                                                     : "\n" + std::string(kNameColumns + 2, ' ');
  return fmt::format("  {}{}{}\n", name, gap, text);
}

std::string section(std::string_view title, const std::string& rows) {
  return rows.empty() ? "" : fmt::format("\n{}:\n{}", title, rows);
}

}  // namespace

std::string help_of(const Command& command, const std::string& name, const Options& options) {
  std::string usage = name + " [OPTIONS]" + (command.subcommands.empty() ? "" : " [COMMAND]");
  std::string positionals;
  std::string named = row("-h,--help", "Print this help");
  if (std::ranges::count(options, "--version", &Option::name) == 0) {
    named += row("--version", "Print the release");
  }
  for (const Option& option : options) {
    if (option.is_positional()) usage += " " + option.name + (option.repeatable ? "..." : "");
    const std::string value = option.value_name.empty() ? "" : " " + option.value_name;
    (option.is_positional() ? positionals : named) +=
        row(option.name + value + (option.repeatable ? " ..." : ""),
            option.help + (option.list_name.empty() ? "" : "; also " + option.list_name));
  }
  std::string commands;
  for (const Command& sub : command.subcommands) commands += row(sub.name, sub.summary);
  return fmt::format("{}\nUsage: {}\n", command.summary, usage) +
         section("Positionals", positionals) + section("Options", named) +
         section("Commands", commands) + section("Examples", command.examples + "\n");
}

}  // namespace hivekad::tools
