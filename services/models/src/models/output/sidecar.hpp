#pragma once

#include <filesystem>
#include <optional>

#include "models/output/receipt.hpp"

namespace hivekad::models {

/// The hidden folder beside an output, with its receipt and the draft of its next model. Whenever
/// the process dies, the output has one whole model, and open() finishes the rest. These calls
/// throw filesystem_error.
class Sidecar {
 public:
  explicit Sidecar(std::filesystem::path output);
  Sidecar(const Sidecar&) = delete;
  Sidecar& operator=(const Sidecar&) = delete;
  /// Removes the folder if it has nothing to keep.
  ~Sidecar();

  /// Waits for any other fetch of this output to end.
  Result<> open(const FetchOptions& options);

  std::filesystem::path draft() const { return folder_ / "draft"; }
  /// Null if there is none, or the output has been removed.
  const Receipt* receipt() const { return receipt_ ? &*receipt_ : nullptr; }
  Result<> write_receipt(const Receipt& receipt);

  /// Waits for the readers that have locked this folder, and keeps others out while it exists.
  Result<Descriptor> lock_out_readers(const FetchOptions& options) const;
  /// Puts the draft in the output's place.
  Result<> swap_in(Receipt receipt);

 private:
  Result<> lock(const FetchOptions& options);
  Result<> recover();
  void finish_swap(Receipt next);

  std::filesystem::path output_;
  std::filesystem::path folder_;
  Descriptor lock_;
  std::optional<Receipt> receipt_;
};

}  // namespace hivekad::models
