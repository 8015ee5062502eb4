#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include <hivekad/result.hpp>

#include "net/io/socket.hpp"

// Unix sockets that never block, and that only connect processes of this user or of root.

namespace hivekad::hivemind {

/// Makes the socket's file, which has the mode 0600 from its first moment.
Result<net::Socket> listen_at(const std::filesystem::path& path);

/// Returns nothing if no connection is waiting, and fails if the process is short of descriptors.
Result<std::optional<net::Socket>> accept_from(const net::Socket& listener);

/// Fails with `refused` if the listener's backlog is full, in which case a later try may work.
Result<net::Socket> connect_to(std::string_view path);

}  // namespace hivekad::hivemind
