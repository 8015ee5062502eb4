#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "models/output/filling.hpp"
#include "models/output/receipt.hpp"

namespace hivekad::models {

/// Where a fetch puts its model.
class Output {
 public:
  virtual ~Output() = default;

  /// Null if no fetch has put a model here.
  virtual const Receipt* receipt() const = 0;
  /// That model's content, if it is known to be unchanged.
  virtual std::optional<Content> content_if_intact() const = 0;
  /// Records that the same content is now another release.
  virtual Result<> relabel(const Receipt& receipt) = 0;

  /// Makes a place for the model beside the present one, and fills in what is at hand.
  virtual Result<Filling> prepare(const std::shared_ptr<const Manifest>& manifest) = 0;
  /// Puts the filled place in the present model's stead, in one step.
  virtual Result<> publish(Receipt receipt) = 0;
  /// Removes that place, which is otherwise kept for the next fetch to go on with.
  virtual void discard() = 0;
};

/// Waits until no other fetch has that output, and has it until it is destroyed. The options must
/// outlive it.
Result<std::unique_ptr<Output>> open_disk_output(const std::filesystem::path& path,
                                                 const FetchOptions& options);

}  // namespace hivekad::models
