#include "models/output/memory_output.hpp"

#include <utility>

#include <unistd.h>

#include <hivekad/errors.hpp>

namespace hivekad::models {

Result<> MemoryOutput::relabel(const Receipt& receipt) {
  receipt_ = receipt;
  return {};
}

Result<Filling> MemoryOutput::prepare(const std::shared_ptr<const Manifest>& manifest) {
  if (manifest->tensors.empty()) {
    return fail(ErrorCode::refused, "it has no safetensors model, so fetch it to a path");
  }
  const std::uint64_t bytes = manifest->tensor_bytes();
  const auto memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize());
  if (bytes > memory) {
    return fail(ErrorCode::local_failure,
                "its tensors have {} bytes, and this machine {} of memory", bytes, memory);
  }
  draft_ = {};
  std::vector<Extent> extents;
  for (const Manifest::Tensor& it : manifest->tensors) {
    auto tensor = Tensor::zeros(it.description.shape, it.description.dtype);
    if (!tensor) return tensor.error();
    tensor->set_requires_grad(it.description.requires_grad);
    extents.push_back(Extent::in_memory(it.begin, *tensor));
    draft_.tensors.emplace(it.description.name, std::move(*tensor));
  }
  draft_.content = Content(std::move(extents));

  Filling filling(manifest, draft_.content, options_);
  if (!receipt_) return filling;
  std::vector<std::size_t> lengths;
  for (const Range& chunk : receipt_->manifest->chunks) lengths.push_back(chunk.size);
  if (auto reused = filling.reuse(present_.content, lengths); !reused) return reused.error();
  return filling;
}

Result<> MemoryOutput::publish(Receipt receipt) {
  present_ = std::exchange(draft_, {});
  return relabel(receipt);
}

}  // namespace hivekad::models
