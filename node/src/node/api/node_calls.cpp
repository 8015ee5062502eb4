// A Node's verbs. Values are encoded and signed in the caller's thread, and the rest happens on the
// loop.

#include <utility>

#include "core/errors.hpp"
#include "node/api/calls.hpp"
#include "node/api/node_impl.hpp"
#include "node/api/records.hpp"
#include "node/api/verbs.hpp"

namespace hivekad {
namespace {

using node::Done;
using node::launch;
using node::Venue;
using node::Verb;
using node::wait_for;

template <class T>
Verb<T> single(Verb<std::vector<T>> batch) {
  return [batch = std::move(batch)](const Venue& venue, Done<T> done) {
    batch(venue, [done = std::move(done)](std::vector<T> results) { done(std::move(results[0])); });
  };
}

/// `terms` is a Write or a WriteOptions.
Result<Record> record_for(auto& impl, const Key& key, const Value& value, const auto& terms) {
  if (const auto sound = terms.expiration ? Result<>() : node::check_ttl(terms.ttl); !sound) {
    return sound.error();
  }
  auto record =
      node::to_record(key.id, value, terms.subkey,
                      terms.expiration ? *terms.expiration : impl.expiration_after(terms.ttl));
  return record ? dht::Validators::sign(impl.signing_keys, std::move(*record)) : record;
}

Verb<std::vector<StoreResult>> storing(std::vector<Result<Record>> records,
                                       const StoreManyOptions& options) {
  return [records = std::move(records), options](const Venue& venue, auto done) mutable {
    node::store(venue, std::move(records), options, std::move(done));
  };
}

Verb<StoreResult> storing(auto& impl, const Key& key, const Value& value,
                          const WriteOptions& options) {
  std::vector<Result<Record>> records;
  records.push_back(record_for(impl, key, value, options));
  return single(
      storing(std::move(records), {options.timeout, options.max_replicas, options.replace}));
}

Verb<std::vector<StoreResult>> storing(auto& impl, const std::vector<Write>& writes,
                                       const StoreManyOptions& options) {
  std::vector<Result<Record>> records;
  records.reserve(writes.size());
  for (const Write& write : writes)
    records.push_back(record_for(impl, write.key, write.value, write));
  return storing(std::move(records), options);
}

Verb<std::vector<GetResult>> getting(std::span<const Key> keys, const GetOptions& options) {
  std::vector<Id> ids;
  ids.reserve(keys.size());
  for (const Key& key : keys) ids.push_back(key.id);
  return [ids = std::move(ids), options](const Venue& venue, auto done) mutable {
    node::get(venue, std::move(ids), options, std::move(done));
  };
}

Verb<StoreResult> removing(const Key& key, const RemoveOptions& options) {
  return [key, options](const Venue& venue, auto done) {
    node::remove(venue, key.id, options, std::move(done));
  };
}

Verb<Result<std::vector<Holder>>> surveying(const Key& key, const CallOptions& options) {
  return [key, options](const Venue& venue, auto done) {
    node::holders(venue, key.id, options.timeout, std::move(done));
  };
}

Verb<std::vector<StoreResult>> restoring(std::vector<Record> records, const CallOptions& options) {
  return [records = std::move(records), options](const Venue& venue, auto done) mutable {
    node::store(venue, {std::move_iterator(records.begin()), std::move_iterator(records.end())},
                {options.timeout}, std::move(done), Arrival::repair);
  };
}

Verb<Result<>> joining(const CallOptions& options) {
  return [options](const Venue& venue, auto done) {
    node::join(venue, options.timeout, std::move(done));
  };
}

}  // namespace

StoreResult Node::store(const Key& key, const Value& value, const WriteOptions& options) {
  return wait_for(*impl_, storing(*impl_, key, value, options));
}

GetResult Node::get(const Key& key, const GetOptions& options) {
  return wait_for(*impl_, single(getting({&key, 1}, options)));
}

std::vector<StoreResult> Node::store_many(const std::vector<Write>& writes,
                                          const StoreManyOptions& options) {
  return wait_for(*impl_, storing(*impl_, writes, options));
}

std::vector<GetResult> Node::get_many(const std::vector<Key>& keys, const GetOptions& options) {
  return wait_for(*impl_, getting(keys, options));
}

StoreResult Node::remove(const Key& key, const RemoveOptions& options) {
  return wait_for(*impl_, removing(key, options));
}

Result<std::vector<Holder>> Node::holders(const Key& key, const CallOptions& options) {
  return wait_for(*impl_, surveying(key, options));
}

std::vector<StoreResult> Node::restore(std::vector<Record> records, const CallOptions& options) {
  return wait_for(*impl_, restoring(std::move(records), options));
}

Result<> Node::join(const CallOptions& options) {
  return wait_for(*impl_, joining(options));
}

void Node::async_store(const Key& key, const Value& value, const WriteOptions& options,
                       Callback<StoreResult> done) {
  launch(*impl_, storing(*impl_, key, value, options), std::move(done));
}

void Node::async_get(const Key& key, const GetOptions& options, Callback<GetResult> done) {
  launch(*impl_, single(getting({&key, 1}, options)), std::move(done));
}

void Node::async_store_many(const std::vector<Write>& writes, const StoreManyOptions& options,
                            Callback<std::vector<StoreResult>> done) {
  launch(*impl_, storing(*impl_, writes, options), std::move(done));
}

void Node::async_get_many(const std::vector<Key>& keys, const GetOptions& options,
                          Callback<std::vector<GetResult>> done) {
  launch(*impl_, getting(keys, options), std::move(done));
}

void Node::async_remove(const Key& key, const RemoveOptions& options, Callback<StoreResult> done) {
  launch(*impl_, removing(key, options), std::move(done));
}

void Node::async_holders(const Key& key, const CallOptions& options,
                         Callback<Result<std::vector<Holder>>> done) {
  launch(*impl_, surveying(key, options), std::move(done));
}

void Node::async_restore(std::vector<Record> records, const CallOptions& options,
                         Callback<std::vector<StoreResult>> done) {
  launch(*impl_, restoring(std::move(records), options), std::move(done));
}

void Node::async_join(const CallOptions& options, Callback<Result<>> done) {
  launch(*impl_, joining(options), std::move(done));
}

}  // namespace hivekad
