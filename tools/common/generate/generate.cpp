#include "common/generate/generate.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/generate/writers.hpp"

namespace hivekad::tools {
namespace {

void add_options(Command& command, const Options& more) {
  for (const Option& option : more) {
    if (std::ranges::count(command.options, option.name, &Option::name) == 0) {
      command.options.push_back(option);
    }
  }
}

Command spelled_out(Command program) {
  add_options(program, {{"--help", "", "Print the help"}, {"--version", "", "Print the release"}});
  for (Command& command : program.subcommands) add_options(command, program.options);
  program.options.push_back(generate_option());
  return program;
}

bool is_lower_word(std::string_view word) {
  return !word.empty() && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == word.npos;
}

std::vector<std::string> choices_in(std::string_view help) {
  const auto last_or = help.find(" or ");
  if (last_or == help.npos) return {};
  const auto end = help.find_first_of(" ,:;", last_or + 4);
  std::vector<std::string> words = split_list(help.substr(0, end));
  std::erase(words, "or");
  if (!std::ranges::all_of(words, is_lower_word)) return {};
  if (const auto open = help.rfind('('); open != help.npos && help.ends_with(')')) {
    const std::string usual(help.substr(open + 1, help.size() - open - 2));
    if (is_lower_word(usual) && std::ranges::count(words, usual) == 0) words.push_back(usual);
  }
  return words;
}

}  // namespace

Option generate_option() {
  return {kGenerate, "KIND", "man, bash, zsh or fish: print the man page, or a shell's completion"};
}

Result<std::string> generate(const Command& program, std::string_view kind) {
  constexpr std::array kWriters = {man_page, bash_completion, zsh_completion, fish_completion};
  const auto index = parse_choice(kind, {"man", "bash", "zsh", "fish"});
  if (!index) return index.error();
  return kWriters.at(*index)(spelled_out(program));
}

Offer offer_for(const Option& option) {
  using enum Offer::Kind;
  if (option.ends_options) return {commands};
  // Even a key or a value may be a path, with --key-as or --value-as.
  if (option.is_positional() || option.value_name == "FILE") return {files};
  if (option.value_name == "DIR") return {folders};
  const auto choices = choices_in(option.help);
  if (option.is_flag() || choices.empty()) return {};
  return {words, fmt::to_string(fmt::join(choices, " "))};
}

Options named_options(const Command& command) {
  Options named;
  for (const Option& option : command.options) {
    if (option.is_positional()) continue;
    named.push_back(option);
    if (!option.list_name.empty()) named.emplace_back(option).name = option.list_name;
  }
  return named;
}

std::string command_names(const Command& program) {
  std::string names;
  for (const Command& command : program.subcommands) {
    names += (names.empty() ? "" : " ") + command.name;
  }
  return names;
}

std::string escaped(std::string_view text, std::string_view characters, std::string_view before) {
  std::string safe;
  for (const char c : text) {
    if (characters.find(c) != characters.npos) safe += before;
    safe += c;
  }
  return safe;
}

}  // namespace hivekad::tools
