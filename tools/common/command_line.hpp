#pragma once

#include <functional>
#include <string>
#include <vector>

#include <hivekad/result.hpp>

#include "common/config_file.hpp"
#include "common/options.hpp"

namespace hivekad::tools {

/// A program, or one of its subcommands.
struct Command {
  std::string name;
  /// One line.
  std::string summary;
  /// The end of its help.
  std::string examples;
  /// Those of a program hold for all of its subcommands. One named "--config" names a file with
  /// values for the others, and needs no setter.
  Options options;
  /// Called once the options are set.
  std::function<Result<>()> run;
  std::vector<Command> subcommands;
  /// How a program sets its options, and those of its subcommands, from the "--config" file.
  ApplyConfig apply_config = apply_config_file;
};

/// Sets the options and runs the command that the arguments name, or prints its help or the
/// version. A flag wins over the environment, and that over the config file.
Result<> run_command_line(const Command& program, const std::vector<std::string>& arguments);

}  // namespace hivekad::tools
