#pragma once

#include <vector>

#include "service/deadline.hpp"
#include "service/shapes.hpp"

// Stores and reads as barriers and registries need them: the answer of a node that has lost its
// swarm, and so has only its own copy, counts as `unreachable`.

namespace hivekad::coordination {

using service::bytes_of;
using service::Deadline;
using service::is_final;
using service::quote;
using service::shaped;
using service::Task;
using service::Transport;

/// Any number of replicas, if `max_replicas` is 0.
Task<std::vector<StoreResult>> store_in_swarm(Transport& transport, std::vector<Write> writes,
                                              CallOptions options, std::size_t max_replicas = 0);
/// The record lingers when the lease ends, so that a member which registers and exits is still seen
/// by one that looks a moment later.
Task<Result<Transport::Lease>> lease_in_swarm(Transport& transport, Write write,
                                              CallOptions options);
/// A key that has nothing gives an empty Found.
Task<GetResult> latest_in_swarm(Transport& transport, Id key, CallOptions options);
Task<Result<std::vector<Holder>>> holders_in_swarm(Transport& transport, Id key,
                                                   CallOptions options);

}  // namespace hivekad::coordination
