#pragma once

#include <filesystem>
#include <functional>

#include <hivekad/result.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

/// Sets options from the file's "name = value" lines, except those for which `overridden` is true.
/// An error names the file and the line.
Result<> apply_config_file(const std::filesystem::path& path, const Options& options,
                           const std::function<bool(const Option&)>& overridden);

using ApplyConfig = decltype(&apply_config_file);

}  // namespace hivekad::tools
