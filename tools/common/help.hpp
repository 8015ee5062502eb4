#pragma once

#include <string>

#include "common/command_line.hpp"

namespace hivekad::tools {

/// What --help prints. `name` is as the user types it, such as "dhttool store".
std::string help_of(const Command& command, const std::string& name, const Options& options);

}  // namespace hivekad::tools
