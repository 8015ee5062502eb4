#pragma once

#include <string>
#include <vector>

#include "models/offers/query.hpp"

namespace hivekad::models {

struct Choice {
  Release release;
  /// Those that offer its content, whatever they call it.
  std::vector<Contact> holders;
  /// False where a stranger may have signed another's content, and must not become its owner.
  bool settles_owner = false;
};

/// Takes the highest version among what find_offers() gave. If the offers leave more than one model
/// that could be meant, it is `refused`, with the choices. `remembered_owner` may be empty.
Result<Choice> choose(const std::vector<Offer>& offers, const Query& query,
                      const std::string& remembered_owner);

/// Whether an output that has `held` would go back by taking `offered`. A name means only its own
/// versions, and a schema hash those of every model with that schema, whatever they are called.
bool is_step_back(const ModelInfo& held, const ModelInfo& offered, const Query& query);

}  // namespace hivekad::models
