#pragma once

#include <vector>

#include <hivekad/hop.hpp>

#include "dhttool/report.hpp"

namespace hivekad::tools {

/// In the order of asking: as a table on standard error, or as the document's `hops`.
void show_hops(std::vector<Hop> hops, Report& report);

}  // namespace hivekad::tools
