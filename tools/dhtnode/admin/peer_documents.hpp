#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <hivekad/node.hpp>

// What the JSON documents say about other nodes. docs/monitoring.md lists the members.

namespace hivekad::tools::admin {

/// Why the lost peers need an operator's attention. It is empty if they do not, as when a large
/// swarm loses a few nodes.
std::string loss_warning(const Status& status, const std::vector<LostPeer>& lost);

Map peers_document(const Node& node);

/// The nodes near a key, nearest first.
class Survey {
 public:
  /// A lookup lists neither lost peers nor those that it was still waiting for when it timed out.
  /// They are added here, as failed, if they are near enough to hold the key.
  Survey(const Node& node, const Id& key, std::vector<Holder> holders);

  /// Whether most of the nodes that should hold the key have answered.
  bool has_majority() const;
  Map document() const;

 private:
  /// Those that should hold the key, and did not answer.
  List unanswered() const;

  std::vector<Holder> holders_;
  /// How many of the first holders should hold the key.
  std::size_t replicas_;
};

}  // namespace hivekad::tools::admin
