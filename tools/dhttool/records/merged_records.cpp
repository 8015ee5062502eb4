#include "dhttool/records/merged_records.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include <hivekad/data_dir.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/storage.hpp>

namespace hivekad::tools {

Result<bool> MergedRecords::Input::has_record() {
  if (used < page.size()) return true;
  auto next = node->take_page();
  if (!next) return next.error();
  page = std::move(*next);
  used = 0;
  return !page.empty();
}

MergedRecords::MergedRecords(std::vector<NodeRecords>& nodes) {
  for (NodeRecords& node : nodes) inputs_.push_back({&node});
}

Result<std::vector<Record>> MergedRecords::take_page() {
  for (;;) {
    if (!position_) {
      if (const auto merged = merge_run(); !merged) return merged.error();
      if (run_->usage().records == 0) return std::vector<Record>();
    }
    auto page = scan(*run_, now_, {position_.value_or(ScanPosition())});
    if (!page) return page.error();
    position_ = std::move(page->next);
    if (!page->records.empty()) return std::move(page->records);
  }
}

Result<> MergedRecords::merge_run() {
  run_ = open_memory_store(StoreOptions::unbounded());
  while (run_->usage().bytes < ScanOptions().page_bytes) {
    const auto found = next_key();
    if (!found) return found.error();
    const std::optional<Id>& key = *found;
    if (!key) break;
    for (Input& input : inputs_) {
      if (auto merged = merge_key(*key, input); !merged) return merged;
    }
  }
  return {};
}

Result<std::optional<Id>> MergedRecords::next_key() {
  std::optional<Id> smallest;
  for (Input& input : inputs_) {
    const auto has_record = input.has_record();
    if (!has_record) return has_record.error();
    if (!*has_record) continue;
    const Id& key = input.page[input.used].key;
    smallest = std::min(key, smallest.value_or(key));
  }
  return smallest;
}

Result<> MergedRecords::merge_key(const Id& key, Input& input) {
  for (;;) {
    const auto has_record = input.has_record();
    if (!has_record) return has_record.error();
    const auto rest = std::span(input.page).subspan(input.used);
    const std::span records(rest.begin(), std::ranges::find_if(rest, [&](const Record& record) {
                              return record.key != key;
                            }));
    if (records.empty()) return {};
    input.used += records.size();
    for (const Receipt& receipt : run_->put(records, now_, {Arrival::repair})) {
      // The verdicts below `invalid` say only whether the record won.
      if (receipt.verdict < Verdict::invalid) continue;
      return fail(ErrorCode::malformed, "cannot merge key id {} of node {}: {}", key.hex(),
                  input.node->node_id().hex(), receipt.detail);
    }
  }
}

}  // namespace hivekad::tools
