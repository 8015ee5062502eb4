#pragma once

namespace hivekad::net {

/// Our side of a connection.
enum class Role { dialler, listener };

}  // namespace hivekad::net
