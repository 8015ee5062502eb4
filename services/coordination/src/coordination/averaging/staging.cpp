#include "coordination/averaging/staging.hpp"

#include <algorithm>
#include <memory>

#include <sys/mman.h>

#include <hivekad/errors.hpp>

namespace hivekad::coordination::averaging {
namespace {

constexpr std::size_t kAlignment = 64;
/// About half a millisecond of copying.
constexpr std::size_t kBytesEachTurn = 4 << 20;

std::size_t room_for(const Tensor& tensor) {
  return (tensor.bytes().size() + kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace

Result<std::vector<Tensor>> Staging::stage_for(const std::vector<Tensor>& tensors) {
  std::size_t size = kAlignment;
  for (const Tensor& tensor : tensors) size += room_for(tensor);
  if (size > size_) {
    void* fresh = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED) {
      return fail(ErrorCode::local_failure, "no memory for the {} bytes of the mean", size);
    }
    madvise(fresh, size, MADV_HUGEPAGE);
    block_.reset(fresh, [size](void* it) { munmap(it, size); });
    size_ = size;
  }
  std::vector<Tensor> staged;
  auto* next = static_cast<char*>(block_.get());
  for (const Tensor& tensor : tensors) {
    const std::span<char> bytes(next, tensor.bytes().size());
    staged.push_back(Tensor::borrow(tensor.shape(), tensor.dtype(), bytes, block_).value());
    next += room_for(tensor);
  }
  return staged;
}

void Staging::rest() {
  if (block_) madvise(block_.get(), size_, MADV_FREE);
}

service::Task<bool> commit(service::Transport& transport, std::vector<Tensor> staged,
                           std::vector<Tensor> tensors) {
  const WaitOptions no_time{Duration()};
  std::size_t in_this_turn = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::string_view from = staged[i].bytes();
    for (std::size_t done = 0; done < from.size();) {
      const std::size_t copied = from.copy(&tensors[i].mutable_bytes()[done], kBytesEachTurn, done);
      done += copied;
      in_this_turn += copied;
      if (in_this_turn < kBytesEachTurn) continue;
      in_this_turn = 0;
      auto yielding = transport.sleep(no_time);
      static_cast<void>(co_await yielding);
    }
  }
  co_return true;
}

}  // namespace hivekad::coordination::averaging
