#pragma once

#include <memory>
#include <string>

#include <hivekad/node.hpp>

#include "dhtnode/settings.hpp"

namespace hivekad::tools::admin {

/// The server behind --admin. It has a thread of its own, and holds the node up only to copy its
/// counters or a page of its records, so no client can stall the node.
class Admin {
 public:
  /// Logs where it is. The node must outlive it.
  static Result<std::unique_ptr<Admin>> start(Node& node, const DaemonSettings& settings,
                                              const LogSink& sink);

  Admin(Node& node, const DaemonSettings& settings);
  ~Admin();

 private:
  class Site;

  std::unique_ptr<Site> site_;
};

}  // namespace hivekad::tools::admin
