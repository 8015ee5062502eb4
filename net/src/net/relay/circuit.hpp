#pragma once

#include <functional>
#include <memory>

#include "net/io/pipe.hpp"
#include "net/loop.hpp"
#include "net/stream.hpp"

// The two ends of a circuit. Each is a pipe over a stream to the relay, and is secured like a
// socket, so the relay can neither read it nor pose as the peer.

namespace hivekad::net {

/// Asks the relay, on a fresh hop stream, for `target`. The pipe can be written to at once.
std::unique_ptr<Pipe> dial_circuit(Loop& loop, Stream hop, const Multiaddr& address,
                                   const PeerId& target);

/// Answers a stop stream that a relay opened. `accepted` is called only if a circuit comes of it.
void accept_circuit(Loop& loop, Stream stop, std::function<void(std::unique_ptr<Pipe>)> accepted);

}  // namespace hivekad::net
