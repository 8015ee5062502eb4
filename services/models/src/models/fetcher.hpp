#pragma once

#include <memory>
#include <optional>

#include "models/offers/choice.hpp"
#include "models/output/output.hpp"
#include "models/transfer.hpp"

namespace hivekad::models {

/// What fetch_model() and ModelFollower share.
class Fetcher {
 public:
  struct Outcome {
    FetchedModel fetched;
    Release release;
    std::unique_ptr<Transfer> transfer;
    /// Set if the transfer is serving the model.
    std::optional<std::uint32_t> door;
  };

  /// The options must outlive it.
  static Result<Fetcher> make(Node& node, const ModelRef& model, const FetchOptions& options);

  const Query& query() const { return query_; }

  /// Looks up the offers, and chooses among them for that output. If they would take it back to an
  /// earlier version, the choice is what it has.
  Result<Choice> choose_for(const Output& output) const;
  /// Makes the output have that model.
  Result<Outcome> bring(const Choice& choice, Output& output) const;

 private:
  Fetcher(Node& node, Query query, const FetchOptions& options)
      : node_(&node), query_(std::move(query)), options_(&options) {}

  Result<Outcome> start(const Release& release) const;
  Result<> keep(const Choice& choice, Content content, Output& output, Outcome& outcome) const;
  Result<> download(const Choice& choice, Output& output, Outcome& outcome) const;
  Result<> check(const Manifest& manifest, const ModelInfo& offered) const;

  Node* node_;
  Query query_;
  const FetchOptions* options_;
};

}  // namespace hivekad::models
