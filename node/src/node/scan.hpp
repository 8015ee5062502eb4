#pragma once

#include <hivekad/operations.hpp>
#include <hivekad/store.hpp>

namespace hivekad::node {

/// One page of all of a store's live records, as Node::scan describes it.
Result<Scan> scan(Store& store, UnixTime now, const ScanOptions& options);

}  // namespace hivekad::node
