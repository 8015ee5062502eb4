#pragma once

#include <string>
#include <vector>

#include "models/offers/release.hpp"
#include "models/sharing/messages.hpp"

// The DHT's records about models. Each is a signed subkey, so only its writer can change it.

namespace hivekad::models {

struct Offer {
  Release release;
  Contact holder;
  /// False if the holder has only the tensors.
  bool is_whole = true;

  const ModelInfo& model() const { return release.model; }
  Value to_value() const;
};

/// A holder keeps its offer under each of these three that the model has.
Id key_of_digest(const Bytes& digest);
Id key_of_schema(const Bytes& schema_hash);
Id key_of_name(const std::string& name);
std::vector<Id> keys_of(const ModelInfo& model);

/// Has each owner's latest release of that name, for long after its holders have left.
Id key_of_latest(const std::string& name);

/// Whether the swarm answered, if only to say that it has nothing.
inline bool is_answer(const GetResult& found) {
  return found || found.error().code == ErrorCode::not_found;
}

/// These pass over what is malformed, or does not belong under that key.
std::vector<Offer> offers_in(const GetResult& found, const Id& key);
std::vector<Release> latest_in(const GetResult& found, const std::string& name);

}  // namespace hivekad::models
