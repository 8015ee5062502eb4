#pragma once

#include "models/offers/release.hpp"

// An owner's side of a name.

namespace hivekad::models {

struct Publication {
  Release release;
  /// False if the owner has published a later version, and is serving an old one again.
  bool is_latest = true;
};

/// Gives the model its name and version, as ServeOptions describes, and signs it. It refuses a
/// version that is known to stand for other content.
Result<Publication> number_and_sign(Node& node, ModelInfo model, const SigningKey& owner,
                                    const ServeOptions& options);

/// Wakes the followers, and leaves the number for the owner's next version to count from.
Result<> publish_as_latest(Node& node, const Release& release, const SigningKey& owner,
                           const CallOptions& options);

}  // namespace hivekad::models
