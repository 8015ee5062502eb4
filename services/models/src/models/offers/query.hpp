#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/offers/offer.hpp"

namespace hivekad::models {

/// What a fetch asks for. An empty field matches anything.
struct Query {
  Bytes schema_hash;
  Bytes digest;
  std::string name;
  std::string owner;
  std::optional<std::uint64_t> version;

  static Result<Query> of(const ModelRef& model, const FetchOptions& options = {});

  bool has_digest() const { return !digest.empty(); }
  /// Whether it means one version, and not the latest.
  bool is_exact() const { return version || has_digest(); }
  bool matches(const ModelInfo& model) const;
  /// Where its offers are.
  Id key() const;
  std::string text() const;
};

/// The offers that match, the highest version first. Fails with `not_found` if there are none.
Result<std::vector<Offer>> find_offers(Node& node, const Query& query, const CallOptions& options);

}  // namespace hivekad::models
