#include <utility>

#include <hivekad/registry.hpp>

#include "coordination/registry/roster.hpp"

namespace hivekad {

struct Registry::Impl {
  Impl(Node& node, const RegistryOptions& options)
      : board(coordination::board_of(node)), roster(*board, options) {}

  std::unique_ptr<coordination::Board> board;
  coordination::Roster roster;
};

Result<Registry> Registry::create(Node& node, const RegistryOptions& options) {
  if (const auto sound = coordination::check(options); !sound) return sound.error();
  return Registry(std::make_unique<Impl>(node, options));
}

Registry::Registry(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Registry::Registry(Registry&& other) noexcept = default;
Registry& Registry::operator=(Registry&& other) noexcept = default;
Registry::~Registry() = default;

Result<> Registry::register_dispatcher(std::int64_t id, const std::string& address,
                                       const WaitOptions& options) {
  return impl_->roster.register_dispatcher(id, address, options);
}

Result<std::string> Registry::wait_for_dispatcher(std::int64_t id, const WaitOptions& options) {
  return impl_->roster.wait_for_dispatcher(id, options);
}

Result<> Registry::register_worker(std::int64_t dispatcher, std::int64_t worker,
                                   const WaitOptions& options) {
  return impl_->roster.register_worker(dispatcher, worker, options);
}

Result<std::vector<std::int64_t>> Registry::wait_for_workers(std::int64_t dispatcher,
                                                             const WaitOptions& options) {
  return impl_->roster.wait_for_workers(dispatcher, options);
}

Result<> Registry::shut_down(const WaitOptions& options) {
  return impl_->roster.shut_down(options);
}

Result<> Registry::wait_for_shutdown(const WaitOptions& options) {
  return impl_->roster.wait_for_shutdown(options);
}

}  // namespace hivekad
