#pragma once

#include <vector>

#include <hivekad/tensor.hpp>

#include "service/transport.hpp"

// A round's results wait beside the caller's tensors, so that a round that fails changes nothing.

namespace hivekad::coordination::averaging {

/// Tensors of the same shapes and types. Their memory is taken only as it is written.
Result<std::vector<Tensor>> stage_for(const std::vector<Tensor>& tensors);

/// Copies all elements, and lets the loop's other tasks run in between. It cannot be stopped.
service::Task<bool> commit(service::Transport& transport, std::vector<Tensor> staged,
                           std::vector<Tensor> tensors);

}  // namespace hivekad::coordination::averaging
