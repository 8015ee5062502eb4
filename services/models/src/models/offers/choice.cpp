#include "models/offers/choice.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <hivekad/errors.hpp>

namespace hivekad::models {
namespace {

constexpr std::size_t kMaxChoicesShown = 8;

/// The models at the highest version of each name and owner. The unsigned ones count as one
/// owner's.
std::vector<Release> highest_in(const std::vector<Offer>& offers) {
  std::map<std::string, std::uint64_t> versions;
  std::set<std::pair<std::string, Bytes>> seen;
  std::vector<Release> highest;
  for (const Offer& offer : offers) {
    const ModelInfo& model = offer.model();
    const auto& [name, version] = *versions.emplace(full_name_of(model), model.version).first;
    if (version == model.version && seen.emplace(name, model.digest).second) {
      highest.push_back(offer.release);
    }
  }
  return highest;
}

std::string list_of(const std::vector<Release>& choices) {
  std::string text;
  for (std::size_t i = 0; i < std::min(choices.size(), kMaxChoicesShown); ++i) {
    const ModelInfo& model = choices[i].model;
    text += fmt::format("{}{} version {}, digest {}", i == 0 ? "" : "; ",
                        model.name.empty() ? "unsigned" : full_name_of(model), model.version,
                        model.digest.hex());
  }
  if (choices.size() <= kMaxChoicesShown) return text;
  return fmt::format("{}; and {} more", text, choices.size() - kMaxChoicesShown);
}

/// A digest leaves no doubt about the content, so only its label is chosen.
Release label_among(const std::vector<Release>& choices, const std::string& remembered_owner) {
  const auto owner_of = [](const Release& it) { return it.model.owner; };
  const auto remembered = std::ranges::find(choices, remembered_owner, owner_of);
  return remembered != choices.end() ? *remembered : choices.front();
}

Result<Release> only_one_among(std::vector<Release> choices, const Query& query,
                               const std::string& remembered_owner) {
  if (query.owner.empty() && !remembered_owner.empty()) {
    const std::string all = list_of(choices);
    std::erase_if(choices, [&](const Release& it) { return it.model.owner != remembered_owner; });
    if (choices.empty()) {
      return fail(ErrorCode::refused,
                  "the output came from the owner {}, who has not signed what is offered. To take "
                  "it all the same, ask for its NAME@FINGERPRINT or its digest: {}",
                  remembered_owner, all);
    }
  }
  // An unsigned copy of a signed model is no second choice.
  std::erase_if(choices, [all = choices](const Release& copy) {
    return copy.model.name.empty() && std::ranges::any_of(all, [&](const Release& it) {
             return !it.model.name.empty() && it.model.digest == copy.model.digest;
           });
  });
  if (choices.size() == 1) return choices.front();
  return fail(ErrorCode::refused,
              "{} could mean {} models. Ask for one by its NAME@FINGERPRINT or its digest: {}",
              query.text(), choices.size(), list_of(choices));
}

}  // namespace

Result<Choice> choose(const std::vector<Offer>& offers, const Query& query,
                      const std::string& remembered_owner) {
  const std::vector<Release> choices = highest_in(offers);
  auto release = query.has_digest() ? label_among(choices, remembered_owner)
                                    : only_one_among(choices, query, remembered_owner);
  if (!release) return release.error();
  Choice choice{.release = std::move(*release),
                .settles_owner = !query.owner.empty() || !query.has_digest()};
  for (const Offer& offer : offers) {
    if (offer.model().digest != choice.release.model.digest) continue;
    choice.holders.push_back(offer.holder);
    if (offer.model().name.empty()) choice.settles_owner = false;
  }
  return choice;
}

bool is_step_back(const ModelInfo& held, const ModelInfo& offered, const Query& query) {
  if (held.name.empty() || full_name_of(held) != full_name_of(offered)) {
    return held.schema_hash == query.schema_hash && query.name.empty() &&
           offered.version < held.version;
  }
  // Anybody could offer two releases with one number in turn.
  return offered.version < held.version ||
         (offered.version == held.version && offered.digest != held.digest);
}

}  // namespace hivekad::models
