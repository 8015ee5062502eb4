#pragma once

#include <functional>
#include <vector>

#include <hivekad/operations.hpp>

#include "node/runtime.hpp"

// The Node's verbs, as they run on the loop. The blocking and the asynchronous form of a verb
// differ only in how they get here.

namespace hivekad::node {

template <class T>
using Done = std::function<void(T)>;

/// Where a call runs, or why it cannot.
using Venue = Result<Runtime*>;

void store(const Venue& venue, std::vector<Result<Record>> records, const StoreManyOptions& options,
           Done<std::vector<StoreResult>> done, Arrival arrival = Arrival::write);
void get(const Venue& venue, std::vector<Id> keys, const GetOptions& options,
         Done<std::vector<GetResult>> done);
void remove(const Venue& venue, const Id& key, const RemoveOptions& options,
            Done<StoreResult> done);
void holders(const Venue& venue, const Id& key, Duration timeout,
             Done<Result<std::vector<Holder>>> done);
void join(const Venue& venue, Duration timeout, Done<Result<>> done);

}  // namespace hivekad::node
