#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/generate/writers.hpp"

namespace hivekad::tools {
namespace {

constexpr const char* kScript = R"sh(# bash completion, from `{program} --generate bash`.

_hivekad_{program}() {{
  local word=$2 command='' option='' options arguments offer='' i last=$COMP_CWORD ended=''
  # Bash splits words at "=" and ":", as in --peer=host:4001.
  [[ ${{COMP_WORDS[last]}} == [=:] ]] && ((last++))
  for ((i = 1; i < last; i++)); do
    case ${{COMP_WORDS[i]}} in
      =) ((i + 1 < last)) && ((++i)) && option='' ;;
      :) ((++i < last)) || return 0 ;;
      --) ended=yes option='' ;;
      {with_value}) option=${{COMP_WORDS[i]}} ;;
      -*) option='' ;;
      *)
        [[ $option ]] || command=${{command:-${{COMP_WORDS[i]}}}}
        option=''
        ;;
    esac
  done

  case $command in
{commands}  esac

  if [[ $ended || (! $option && $word != -*) ]]; then
    offer=$arguments
  elif [[ ! $option ]]; then
    offer=$options
  fi
  COMPREPLY=()
  case $offer in
    @files) compopt -o default ;;
    @folders) compopt -o dirnames ;;
    @commands)
      compopt -o default
      [[ $word ]] && mapfile -t COMPREPLY < <(compgen -c -- "$word")
      ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$word") ;;
  esac
  return 0
}}

complete -F _hivekad_{program} {program}
)sh";

std::string spelled(const Offer& offer) {
  switch (offer.kind) {
    case Offer::Kind::files:
      return "@files";
    case Offer::Kind::folders:
      return "@folders";
    case Offer::Kind::commands:
      return "@commands";
    default:
      return offer.words;
  }
}

/// The branch that sets what a command's options, its arguments, and the present option take.
std::string branch(std::string_view pattern, const Command& command) {
  std::vector<std::string> names;
  std::string values;
  for (const Option& option : named_options(command)) {
    names.push_back(option.name);
    if (const std::string offer = spelled(offer_for(option)); !offer.empty()) {
      values += fmt::format("      [[ $option == {} ]] && offer='{}'\n", option.name, offer);
    }
  }
  const auto positional = std::ranges::find_if(command.options, &Option::is_positional);
  const std::string arguments = positional != command.options.end()
                                    ? spelled(offer_for(*positional))
                                    : command_names(command);
  return fmt::format("    {})\n      options='{}'\n      arguments='{}'\n{}      ;;\n", pattern,
                     fmt::join(names, " "), arguments, values);
}

void add_those_with_value(const Command& command, std::set<std::string>& names) {
  for (const Option& option : named_options(command)) {
    if (!option.is_flag()) names.insert(option.name);
  }
  for (const Command& sub : command.subcommands) add_those_with_value(sub, names);
}

}  // namespace

std::string bash_completion(const Command& program) {
  std::set<std::string> with_value;
  add_those_with_value(program, with_value);
  std::string commands;
  for (const Command& command : program.subcommands) commands += branch(command.name, command);
  return fmt::format(fmt::runtime(kScript), fmt::arg("program", program.name),
                     fmt::arg("with_value", fmt::to_string(fmt::join(with_value, " | "))),
                     fmt::arg("commands", commands + branch("*", program)));
}

}  // namespace hivekad::tools
