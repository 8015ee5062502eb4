#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include <hivekad/result.hpp>

namespace hivekad::tools {

/// All of a file or pipe that the user named, or of standard input for "-".
Result<std::string> read_input(const std::filesystem::path& path, std::size_t max_bytes);

}  // namespace hivekad::tools
