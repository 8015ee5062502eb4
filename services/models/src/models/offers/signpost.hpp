#pragma once

#include <hivekad/endpoint.hpp>

#include "models/offers/offer.hpp"

// Peers that speak version 1 of the model protocol look for offers in another place. These tell
// each side that the other is there, and has to be upgraded.

namespace hivekad::models {

/// A record that such a peer takes for an offer.
Write signpost_to(const Offer& offer);
/// Answers the peers that follow it with an error, for as long as the endpoint lasts.
void turn_away_older_peers(Endpoint& endpoint, const ModelInfo& model);

bool has_older_holders(Node& node, const Bytes& schema_hash, const GetOptions& options);

}  // namespace hivekad::models
