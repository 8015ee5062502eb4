#pragma once

#include <string>

#include <hivekad/limits.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

/// An option for each field, named after it.
Options limit_flags(Limits& limits);

/// Their values, as the lines of a config file. Those that follow others are left out.
std::string describe_limit_flags(const Limits& limits);

}  // namespace hivekad::tools
