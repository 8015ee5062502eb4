#pragma once

#include <hivekad/node.hpp>

// Log lines that keep the phrases of hivemind-dht's, since people's scripts search for them.

namespace hivekad::tools {

/// Says how to join through this node.
void log_addresses(const std::vector<std::string>& addresses, const LogSink& log);

void log_status(const Status& status, const LogSink& log);

}  // namespace hivekad::tools
