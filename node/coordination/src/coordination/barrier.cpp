#include <utility>

#include <hivekad/barrier.hpp>

#include "coordination/meeting.hpp"

namespace hivekad {

struct Barrier::Impl {
  std::unique_ptr<coordination::Board> board;
  BarrierOptions options;
  std::vector<std::int64_t> missing;
};

Result<Barrier> Barrier::create(Node& node, const BarrierOptions& options) {
  if (const auto sound = coordination::check(options); !sound) return sound.error();
  return Barrier(std::make_unique<Impl>(Impl{coordination::board_of(node), options}));
}

Barrier::Barrier(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Barrier::Barrier(Barrier&& other) noexcept = default;
Barrier& Barrier::operator=(Barrier&& other) noexcept = default;
Barrier::~Barrier() = default;

Result<std::vector<Value>> Barrier::wait(const Value& value, const WaitOptions& options) {
  auto values = coordination::meet(*impl_->board, impl_->options, value, options, impl_->missing);
  if (values) ++impl_->options.round;
  return values;
}

std::uint64_t Barrier::round() const {
  return impl_->options.round;
}

const std::vector<std::int64_t>& Barrier::missing() const {
  return impl_->missing;
}

}  // namespace hivekad
