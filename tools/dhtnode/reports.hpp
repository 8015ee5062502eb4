#pragma once

#include <hivekad/node.hpp>

// Log lines that keep the phrases of hivemind-dht's, since people's scripts search for them.

namespace hivekad::tools {

/// Says how to join through this node.
void log_addresses(const std::vector<std::string>& addresses, const LogSink& log);

void log_status(const Status& status, const LogSink& log);

/// Says so if strangers on other machines can write to the node.
void warn_if_open(const NodeOptions& options, const LogSink& log);

}  // namespace hivekad::tools
