#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <hivekad/result.hpp>

namespace hivekad::net {

/// The operations to abort when an endpoint closes or a node stops. On the loop only.
class AbortList {
 public:
  using Abort = std::function<void(const Error&)>;
  /// Keeps its entry on the list. It may outlive the list.
  using Ticket = std::shared_ptr<Abort>;

  [[nodiscard]] Ticket add(Abort abort) {
    if (entries_.size() >= purge_at_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.expired(); });
      purge_at_ = 2 * entries_.size() + kLeastBetweenPurges;
    }
    auto ticket = std::make_shared<Abort>(std::move(abort));
    entries_.push_back(ticket);
    return ticket;
  }

  void abort_all(const Error& why) {
    for (const auto& entry : std::exchange(entries_, {})) {
      if (const Ticket ticket = entry.lock()) (*ticket)(why);
    }
  }

 private:
  static constexpr std::size_t kLeastBetweenPurges = 16;

  std::vector<std::weak_ptr<Abort>> entries_;
  std::size_t purge_at_ = kLeastBetweenPurges;
};

}  // namespace hivekad::net
