#pragma once

#include <string>

#include "dhtnode/admin/snapshot.hpp"

namespace hivekad::tools::admin {

/// The node and its process, in Prometheus's text format.
std::string prometheus_text(const Snapshot& snapshot);

}  // namespace hivekad::tools::admin
