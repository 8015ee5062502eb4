#pragma once

#include <string_view>

#include "net/nat/dial_back.hpp"
#include "net/rpc/router.hpp"

namespace hivekad::net {

constexpr std::string_view kPetalsCheck = "ReachabilityProtocol.rpc_check";

/// Serves Petals' question whether a peer can be dialled directly. Only addresses in the book are
/// tried. A Petals server adds a handler of its own, which takes this one's place. `dial_backs`
/// must last until the host is closed.
Result<> serve_petals_check(Loop& loop, Host& host, Router& router, DialBacks& dial_backs);

}  // namespace hivekad::net
