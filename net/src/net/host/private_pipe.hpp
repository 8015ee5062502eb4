#pragma once

#include <memory>

#include "core/swarm_key.hpp"
#include "net/io/pipe.hpp"

namespace hivekad::net {

/// The same pipe, with all of its bytes under the swarm's key.
std::unique_ptr<Pipe> make_private(std::unique_ptr<Pipe> pipe, const SwarmKey& key);

}  // namespace hivekad::net
