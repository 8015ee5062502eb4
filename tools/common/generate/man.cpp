#include <algorithm>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <hivekad/node.hpp>

#include "common/generate/writers.hpp"

namespace hivekad::tools {
namespace {

/// Text that roff prints as it is, so that an example can be pasted into a shell.
std::string roff(std::string_view text) {
  static const std::map<char, std::string_view> kEscapes = {
      {'\\', "\\e"},  {'-', "\\-"},   {'\'', "\\(aq"}, {'"', "\\(dq"},
      {'`', "\\(ga"}, {'~', "\\(ti"}, {'^', "\\(ha"}};
  std::string safe = text.starts_with('.') ? "\\&" : "";
  for (const char c : text) {
    const auto found = kEscapes.find(c);
    safe += found != kEscapes.end() ? found->second : std::string_view(&c, 1);
  }
  return safe;
}

std::string bold(std::string_view text) {
  return fmt::format("\\fB{}\\fR", roff(text));
}

std::string italic(std::string_view text) {
  return fmt::format("\\fI{}\\fR", roff(text));
}

std::string sentence(const std::string& text) {
  return roff(text) + (text.ends_with('.') ? "" : ".");
}

std::string usage_of(const Option& option) {
  if (option.is_positional()) return italic(option.name) + (option.repeatable ? "..." : "");
  return bold(option.name) + (option.is_flag() ? "" : " " + italic(option.value_name));
}

std::string entry(const Option& option) {
  std::string text = ".TP\n" + usage_of(option);
  if (!option.list_name.empty()) {
    text += fmt::format(", {} {}...", bold(option.list_name), italic(option.value_name));
  }
  const bool repeats = option.repeatable && !option.is_positional();
  return text + fmt::format("\n{}{}\n", sentence(option.help), repeats ? " Repeatable." : "");
}

std::string synopsis(const std::string& name, const Command& command) {
  std::string text = fmt::format("{} [{}]...", bold(name), italic("OPTION"));
  if (!command.subcommands.empty()) text += " " + italic("COMMAND") + " ...";
  for (const Option& option : command.options) {
    if (option.required && !option.is_positional()) text += " " + usage_of(option);
  }
  for (const Option& option : command.options) {
    if (option.is_positional()) text += " " + usage_of(option);
  }
  return text + "\n";
}

/// Indented lines are commands, and the others are prose.
std::string examples(const Command& command) {
  std::string text;
  bool in_commands = false;
  bool in_prose = false;
  std::istringstream lines(command.examples);
  for (std::string line; std::getline(lines, line);) {
    const bool is_command = line.starts_with("  ");
    if (in_commands && !is_command) text += ".EE\n";
    if (is_command && !in_commands) text += ".PP\n.EX\n";
    if (!is_command && !line.empty() && !in_prose) text += ".PP\n";
    in_commands = is_command;
    in_prose = !is_command && !line.empty();
    if (!line.empty()) text += roff(is_command ? line.substr(2) : line) + "\n";
  }
  return text + (in_commands ? ".EE\n" : "");
}

bool has(const Options& options, const Option& wanted) {
  return std::ranges::any_of(options, [&](const Option& option) {
    return option.name == wanted.name && option.help == wanted.help;
  });
}

/// Those that enough commands take, with the same meaning, to be described once. A name that has
/// several meanings is shared in its most common one.
Options shared_options(const Command& program) {
  constexpr std::ptrdiff_t kEnough = 3;
  const auto takers = [&](const Option& option) {
    return std::ranges::count_if(program.subcommands,
                                 [&](const Command& sub) { return has(sub.options, option); });
  };
  Options shared;
  for (const Command& command : program.subcommands) {
    for (const Option& option : command.options) {
      if (option.is_positional() || has(program.options, option) || takers(option) < kEnough) {
        continue;
      }
      const auto rival = std::ranges::find(shared, option.name, &Option::name);
      if (rival == shared.end()) {
        shared.push_back(option);
      } else if (takers(option) > takers(*rival)) {
        *rival = option;
      }
    }
  }
  return shared;
}

std::string command_section(const Command& program, const Command& command, const Options& shared) {
  std::string text =
      fmt::format(".SS {}\n{}.PP\n{}\n", roff(command.name),
                  synopsis(program.name + " " + command.name, command), sentence(command.summary));
  std::vector<std::string> also;
  for (const Option& option : command.options) {
    if (has(shared, option)) {
      also.push_back(bold(option.name));
    } else if (!has(program.options, option)) {
      text += entry(option);
    }
  }
  if (!also.empty()) text += fmt::format(".PP\nShared options: {}.\n", fmt::join(also, ", "));
  return text + examples(command);
}

std::string environment(const Command& program) {
  Options all = program.options;
  for (const Command& command : program.subcommands) all = concat({all, command.options});
  std::map<std::string, std::string> variables;
  for (const Option& option : all) {
    if (!option.environment.empty()) variables.emplace(option.environment, option.name);
  }
  std::string text = variables.empty() ? "" : ".SH ENVIRONMENT\n";
  for (const auto& [variable, name] : variables) {
    text += fmt::format(".TP\n{}\nStands in for {}.\n", bold(variable), bold(name));
  }
  return text;
}

}  // namespace

std::string man_page(const Command& program) {
  const std::string& name = program.name;
  const std::string& summary = program.summary;
  // It has no date, so that one release always gives the same page.
  std::string text = fmt::format(
      ".TH {0} 1 \"\" \"hivekad {1}\" \"hivekad manual\"\n.nr HY 0\n.nh\n.ad l\n"
      ".SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n{3}.SH DESCRIPTION\n{4}\n{5}.SH OPTIONS\n",
      name, version(), roff(summary.substr(0, summary.find('.'))), synopsis(name, program),
      sentence(summary), examples(program));
  for (const Option& option : program.options) text += entry(option);

  const Options shared = shared_options(program);
  if (!program.subcommands.empty()) text += ".SH COMMANDS\n";
  for (const Command& sub : program.subcommands) text += command_section(program, sub, shared);
  if (!shared.empty()) text += ".SH SHARED OPTIONS\n";
  for (const Option& option : shared) text += entry(option);

  return text + environment(program) +
         fmt::format(
             ".SH SEE ALSO\n{}(1)\n.PP\nThe manual is in {}, under the prefix of the installation. "
             "There {} has the spelling of addresses, durations and sizes, the config file and the "
             "exit statuses, and {} tells how to run a node as a service.\n",
             bold(name == "dhtnode" ? "dhttool" : "dhtnode"), italic("share/doc/hivekad/docs"),
             italic("cli.md"), italic("operating.md"));
}

}  // namespace hivekad::tools
