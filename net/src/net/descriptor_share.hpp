#pragma once

#include <cstddef>
#include <optional>

#include <hivekad/time.hpp>

namespace hivekad::net {

/// One host's share of the process's file descriptors. Once all hosts together hold half of them,
/// those with more than an equal share close idle connections. Otherwise the first host could leave
/// the others none to work with.
class DescriptorShare {
 public:
  explicit DescriptorShare(std::size_t max_connections);
  ~DescriptorShare();
  DescriptorShare(const DescriptorShare&) = delete;
  DescriptorShare& operator=(const DescriptorShare&) = delete;

  void take();
  void give_back();
  std::size_t taken() const { return taken_; }

  /// If the host is over its share: for how long a connection has to be unused to be given up.
  std::optional<Duration> give_up_after() const;

 private:
  std::size_t max_connections_;
  std::size_t taken_ = 0;
};

/// Whether the hosts of this process are at or near the point where they give up connections.
bool are_descriptors_scarce();

}  // namespace hivekad::net
