#pragma once

#include <optional>

#include "models/output/output.hpp"

namespace hivekad::models {

/// A model's tensors, and nothing else of it. Each version gets new ones.
class MemoryOutput final : public Output {
 public:
  /// The options must outlive it.
  explicit MemoryOutput(const FetchOptions& options) : options_(options) {}

  const NamedTensors& tensors() const { return present_.tensors; }

  const Receipt* receipt() const override { return receipt_ ? &*receipt_ : nullptr; }
  /// Whoever has the tensors may have changed them.
  std::optional<Content> content_if_intact() const override { return std::nullopt; }
  Result<> relabel(const Receipt& receipt) override;
  Result<Filling> prepare(const std::shared_ptr<const Manifest>& manifest) override;
  Result<> publish(Receipt receipt) override;
  void discard() override { draft_ = {}; }

 private:
  struct Version {
    NamedTensors tensors;
    Content content;
  };

  const FetchOptions& options_;
  std::optional<Receipt> receipt_;
  Version present_;
  Version draft_;
};

}  // namespace hivekad::models
