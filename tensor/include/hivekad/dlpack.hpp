#pragma once

#include <hivekad/result.hpp>
#include <hivekad/tensor.hpp>

// Defined in <dlpack/dlpack.h>. Its layout is the same in every release, so any version will do.
struct DLManagedTensor;

namespace hivekad {

/// Takes ownership of `managed`, whose deleter runs exactly once, even if this fails. Contiguous
/// elements are shared, and strided or misaligned ones are copied. Fails with `invalid_argument` if
/// the tensor is not in host memory.
Result<Tensor> from_dlpack(DLManagedTensor* managed);

/// The result shares the tensor's elements. Its final owner must run its deleter once.
DLManagedTensor* to_dlpack(Tensor tensor);

}  // namespace hivekad
