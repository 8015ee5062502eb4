#pragma once

#include <string>
#include <vector>

#include <hivekad/models.hpp>

// How a model is announced, and asked for. docs/tensors.md has the formats.

namespace hivekad::models {

/// On a stream of this name, None asks for the manifest and a number for that chunk.
std::string handler_name(const ModelInfo& model);

std::string subkey_of(const ModelOffer& offer);
Value value_of(const ModelOffer& offer);

/// The sound offers in what a schema hash's key holds, the preferred first. Applications keep
/// their own items under that key too. Only those that `wanted` allows are kept.
Result<std::vector<ModelOffer>> offers_in(const GetResult& found, const Bytes& schema_hash,
                                          const FetchOptions& wanted = {});

Result<> check_schema_hash(const Bytes& schema_hash);

}  // namespace hivekad::models
