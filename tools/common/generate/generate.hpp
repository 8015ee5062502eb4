#pragma once

#include <string>
#include <string_view>

#include <hivekad/result.hpp>

#include "common/command_line.hpp"

// A program's man page and shell completion, made from its table of options.
//
// The shells complete a value named FILE or DIR as a path. If an option's help starts with a list
// of lower-case words, as "direct or unreachable, instead of asking peers (auto)" does, they offer
// those and the default.

namespace hivekad::tools {

constexpr const char* kGenerate = "--generate";

/// It has no setter, so that a config file cannot hold it.
Option generate_option();

/// `kind` is the value of that option.
Result<std::string> generate(const Command& program, std::string_view kind);

}  // namespace hivekad::tools
