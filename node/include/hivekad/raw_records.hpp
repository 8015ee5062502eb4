#pragma once

#include <functional>
#include <vector>

#include <hivekad/node.hpp>

// Stores, reads and validators on records as they travel, for a caller that has its own encoder and
// makes its own signatures, as hivemind does. Threads and callbacks are as described at Node.

namespace hivekad::raw {

/// What readers see under one key: a plain value, or the subkeys of a dictionary. The values still
/// have their signatures, which have been checked. It fails as a GetResult does.
using Records = Result<std::vector<Record>>;

/// Like Node::store_many, but nothing is encoded or signed. A value may be any bytes.
void async_store(Node& node, std::vector<Record> records, const StoreManyOptions& options,
                 Callback<std::vector<StoreResult>> done);

/// Like Node::get_many, but nothing is decoded.
void async_get(Node& node, std::vector<Id> keys, const GetOptions& options,
               Callback<std::vector<Records>> done);

/// Like Node::add_validator with a function. It sees only records that the others have accepted.
void add_validator(Node& node, std::function<Result<>(const Record&)> check);

}  // namespace hivekad::raw
