#pragma once

#include <filesystem>
#include <functional>

#include "common/options.hpp"

namespace hivekad::tools {

/// Reads a dhtnode's config file as that daemon does, and sets those of a command's `options` that
/// say how to reach the daemon and its swarm, except those for which `overridden` is true.
///
/// The rest of the file is not used. A second node must not take the daemon's identity or ports,
/// and the daemon's allow list may lack the daemon itself, which dhttool has to dial.
Result<> apply_daemon_config(const std::filesystem::path& path, const Options& options,
                             const std::function<bool(const Option&)>& overridden);

}  // namespace hivekad::tools
