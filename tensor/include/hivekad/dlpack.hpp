#pragma once

#include <hivekad/result.hpp>
#include <hivekad/tensor.hpp>

// From <dlpack/dlpack.h>. Its layout is the same in every release, so use the one that you have.
struct DLManagedTensor;

namespace hivekad {

/// Takes the tensor over: its deleter runs exactly once, even if this fails. Contiguous elements
/// are shared, and strided or misaligned ones are copied. One that is not in host memory is an
/// `invalid_argument`.
Result<Tensor> from_dlpack(DLManagedTensor* managed);

/// Shares the elements. The caller, or whoever it hands the result to, runs its deleter once.
DLManagedTensor* to_dlpack(Tensor tensor);

}  // namespace hivekad
