#pragma once

#include <string>

#include <hivekad/value.hpp>

namespace hivekad {

/// One line of ASCII. What JSON lacks becomes an object with a key such as "$bytes", so that
/// different values never look alike. docs/cli.md has the table.
std::string to_json(const Value& value);

}  // namespace hivekad
