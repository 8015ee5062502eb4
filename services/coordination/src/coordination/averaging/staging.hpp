#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <hivekad/tensor.hpp>

#include "service/transport.hpp"

// A round's results wait beside the caller's tensors, so that a round that fails changes nothing.

namespace hivekad::coordination::averaging {

/// The memory for them. It is kept from round to round, since the kernel takes longer to clear
/// fresh pages than we take for all of the arithmetic.
class Staging {
 public:
  /// Tensors of the same shapes and types, which take the place of those that it gave before.
  Result<std::vector<Tensor>> stage_for(const std::vector<Tensor>& tensors);
  /// Lets the kernel take the pages back if memory gets short before the next round.
  void rest();

 private:
  std::shared_ptr<void> block_;
  std::size_t size_ = 0;
};

/// Copies all elements, and lets the loop's other tasks run in between. It cannot be stopped.
service::Task<bool> commit(service::Transport& transport, std::vector<Tensor> staged,
                           std::vector<Tensor> tensors);

}  // namespace hivekad::coordination::averaging
