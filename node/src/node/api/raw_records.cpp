#include <utility>

#include <hivekad/raw_records.hpp>

#include "dht/records/entry.hpp"
#include "node/api/calls.hpp"
#include "node/api/records.hpp"

namespace hivekad::raw {
namespace {

std::vector<Records> visible_in(std::vector<dht::ReadOutcome> outcomes) {
  std::vector<Records> all;
  all.reserve(outcomes.size());
  for (dht::ReadOutcome& outcome : outcomes) {
    dht::keep_visible(outcome.records, outcome.time);
    if (outcome.error || outcome.records.empty()) {
      all.emplace_back(outcome.error.value_or(dht::no_such_record()));
    } else {
      all.emplace_back(std::move(outcome.records));
    }
  }
  return all;
}

}  // namespace

void async_store(Node& node, std::vector<Record> records, const StoreManyOptions& options,
                 Callback<std::vector<StoreResult>> done) {
  std::vector<Result<Record>> checked;
  checked.reserve(records.size());
  for (Record& record : records) checked.push_back(node::if_storable(std::move(record)));
  node::NodeImpl::of(node)->launch(node::storing(std::move(checked), options), std::move(done));
}

void async_get(Node& node, std::vector<Id> keys, const GetOptions& options,
               Callback<std::vector<Records>> done) {
  node::NodeImpl::of(node)->launch(node::then(node::reading(std::move(keys), options), &visible_in),
                                   std::move(done));
}

void add_validator(Node& node, std::function<Result<>(const Record&)> check) {
  node::NodeImpl::of(node)->run([&](node::Runtime* runtime) {
    if (runtime != nullptr) runtime->validators().add_raw(std::move(check));
  });
}

}  // namespace hivekad::raw
