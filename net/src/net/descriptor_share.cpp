#include "net/descriptor_share.hpp"

#include <algorithm>
#include <atomic>

#include "net/limits.hpp"

namespace hivekad::net {
namespace {

/// However many hosts a process has, each may keep this many connections.
constexpr std::size_t kLeastShare = 4;
constexpr Duration kRecentUse = std::chrono::seconds(10);

std::atomic<std::size_t> hosts_in_process = 0;
std::atomic<std::size_t> taken_in_process = 0;

}  // namespace

DescriptorShare::DescriptorShare(std::size_t max_connections) : max_connections_(max_connections) {
  ++hosts_in_process;
}

DescriptorShare::~DescriptorShare() {
  --hosts_in_process;
  taken_in_process -= taken_;
}

void DescriptorShare::take() {
  ++taken_;
  ++taken_in_process;
}

void DescriptorShare::give_back() {
  --taken_;
  --taken_in_process;
}

std::optional<Duration> DescriptorShare::give_up_after() const {
  const std::size_t hosts = hosts_in_process;
  if (hosts == 1) return std::nullopt;
  const std::size_t all = taken_in_process;
  const std::size_t budget = std::max(descriptor_limit() / 2, max_connections_);
  if (all < budget || taken_ < std::max(kLeastShare, budget / hosts)) return std::nullopt;
  // Up to a quarter past the budget, those in use are spared: the one busy host of a process
  // would otherwise shake hands for each request, while the others sit on unused connections.
  const double excess = 4 * (static_cast<double>(all) / static_cast<double>(budget) - 1);
  return std::chrono::duration_cast<Duration>((1 - excess) * kRecentUse);
}

bool are_descriptors_scarce() {
  return hosts_in_process > 1 && taken_in_process >= descriptor_limit() / 2 * 9 / 10;
}

}  // namespace hivekad::net
