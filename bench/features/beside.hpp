#pragma once

#include <functional>
#include <string_view>

namespace hivekad::bench {

/// Says whether its result was right.
using Work = std::function<bool()>;

/// Times the two in turns, and prints their medians as the table of features reads them.
void beside(std::string_view title, const Work& ours, std::string_view floor_title,
            const Work& floor);

}  // namespace hivekad::bench
