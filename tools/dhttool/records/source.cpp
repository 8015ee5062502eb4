#include "dhttool/records/source.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

#include "common/admin_address.hpp"
#include "common/console.hpp"
#include "common/units.hpp"
#include "dhttool/records/merged_records.hpp"

namespace hivekad::tools {

Options RecordSource::options() {
  return {
      {.name = "--data-dir",
       .value_name = "DIR",
       .help = "A node's folder; the node may be running. Several nodes are merged",
       .set = onto(data_dirs_, parse_path),
       .repeatable = true},
      {.name = "--admin",
       .value_name = "HOST:PORT",
       .help = "A running dhtnode's --admin address, or its port on loopback. Several are merged",
       .set = onto(admins_, parse_admin_address),
       .repeatable = true},
      {"--timeout", "DURATION", "With --admin, give up if one page takes this long (30s)",
       into(timeout_, parse_duration)}};
}

Result<> RecordSource::open() {
  if (data_dirs_.empty() == admins_.empty()) {
    return fail(ErrorCode::invalid_argument, "give --data-dir DIR or --admin HOST:PORT{}",
                admins_.empty() ? ", or a --config file that has one of them" : ", not both");
  }
  for (const std::filesystem::path& folder : data_dirs_) {
    if (auto added = add(NodeRecords::in_folder(folder), folder.string()); !added) return added;
  }
  for (const std::string& admin : admins_) {
    if (auto added = add(NodeRecords::at_admin(admin, timeout_), admin); !added) return added;
  }
  return {};
}

Result<> RecordSource::add(Result<NodeRecords> node, const std::string& name) {
  if (!node) {
    if (data_dirs_.size() + admins_.size() == 1) return node.error();
    return fail(node.error().code,
                "{}; every node must be read, so leave this one out to go on without it",
                node.error().message);
  }
  // The user probably meant another node, which is then left out.
  if (std::ranges::count(nodes_, node->node_id(), &NodeRecords::node_id) > 0) {
    print_notice("dhttool", fmt::format("warning: {} is node {}, which is named twice", name,
                                        node->node_id().hex()));
  }
  nodes_.push_back(std::move(*node));
  return {};
}

Map RecordSource::document() const {
  List ids;
  for (const NodeRecords& node : nodes_) ids.emplace_back(node.node_id().hex());
  return {{"node_id", first_node_id().hex()}, {"node_ids", std::move(ids)}};
}

Result<> RecordSource::for_each_page(const std::function<Result<>(std::vector<Record>)>& visit) {
  MergedRecords merged(nodes_);
  while (output_is_open()) {
    // One node needs no merge, and so need not have a whole key in memory.
    auto page = nodes_.size() == 1 ? nodes_.front().take_page() : merged.take_page();
    if (!page) return page.error();
    if (page->empty()) break;
    if (auto visited = visit(std::move(*page)); !visited) return visited;
  }
  return {};
}

}  // namespace hivekad::tools
