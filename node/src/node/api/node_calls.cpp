// A Node's calls. Values are encoded and signed in the caller's thread, and the rest happens on the
// loop.

#include <map>
#include <string>
#include <utility>

#include <hivekad/errors.hpp>

#include "node/api/calls.hpp"
#include "node/api/records.hpp"

namespace hivekad {
namespace {

using node::Call;

template <class T>
Call<T> single(Call<std::vector<T>> batch) {
  return node::then(std::move(batch), [](std::vector<T> results) { return std::move(results[0]); });
}

/// `terms` is a Write or a WriteOptions.
Result<Record> record_for(node::NodeImpl& impl, const Key& key, const Value& value,
                          const auto& terms) {
  if (const auto sound = terms.expiration ? Result<>() : node::check_ttl(terms.ttl); !sound) {
    return sound.error();
  }
  auto record =
      node::to_record(key.id, value, terms.subkey,
                      terms.expiration ? *terms.expiration : impl.expiration_after(terms.ttl));
  return record ? impl.sign(std::move(*record)) : record;
}

/// By the position of their records.
using Warnings = std::map<std::size_t, std::string>;

Call<std::vector<StoreResult>> with_warnings(Call<std::vector<StoreResult>> call,
                                             Warnings warnings) {
  if (warnings.empty()) return call;
  return node::then(std::move(call),
                    [warnings = std::move(warnings)](std::vector<StoreResult> results) {
                      for (const auto& [position, warning] : warnings)
                        results[position].warning = warning;
                      return results;
                    });
}

Call<StoreResult> storing(node::NodeImpl& impl, const Key& key, const Value& value,
                          const WriteOptions& options) {
  std::vector<Result<Record>> records;
  records.push_back(record_for(impl, key, value, options));
  Warnings warnings;
  if (std::string warning = impl.warn_about(value); !warning.empty())
    warnings[0] = std::move(warning);
  return single(with_warnings(
      node::storing(std::move(records),
                    {options.timeout, options.max_replicas, options.replace, options.stop}),
      std::move(warnings)));
}

Call<std::vector<StoreResult>> storing(node::NodeImpl& impl, const std::vector<Write>& writes,
                                       const StoreManyOptions& options) {
  std::vector<Result<Record>> records;
  records.reserve(writes.size());
  Warnings warnings;
  for (const Write& write : writes) {
    if (std::string warning = impl.warn_about(write.value); !warning.empty())
      warnings[records.size()] = std::move(warning);
    records.push_back(record_for(impl, write.key, write.value, write));
  }
  return with_warnings(node::storing(std::move(records), options), std::move(warnings));
}

Call<std::vector<GetResult>> getting(std::span<const Key> keys, const GetOptions& options) {
  std::vector<Id> ids;
  ids.reserve(keys.size());
  for (const Key& key : keys) ids.push_back(key.id);
  return node::getting(std::move(ids), options);
}

Call<std::vector<StoreResult>> restoring(std::vector<Record> records, const CallOptions& options) {
  return node::storing({std::move_iterator(records.begin()), std::move_iterator(records.end())},
                       {.timeout = options.timeout, .stop = options.stop}, Arrival::repair);
}

}  // namespace

StoreResult Node::store(const Key& key, const Value& value, const WriteOptions& options) {
  return impl_->wait_for(storing(*impl_, key, value, options));
}

GetResult Node::get(const Key& key, const GetOptions& options) {
  return impl_->wait_for(single(getting({&key, 1}, options)));
}

std::vector<StoreResult> Node::store_many(const std::vector<Write>& writes,
                                          const StoreManyOptions& options) {
  return impl_->wait_for(storing(*impl_, writes, options));
}

std::vector<GetResult> Node::get_many(const std::vector<Key>& keys, const GetOptions& options) {
  return impl_->wait_for(getting(keys, options));
}

StoreResult Node::remove(const Key& key, const RemoveOptions& options) {
  return impl_->wait_for(node::removing(key.id, options));
}

Result<std::vector<Holder>> Node::holders(const Key& key, const CallOptions& options) {
  return impl_->wait_for(node::surveying(key.id, options));
}

std::vector<StoreResult> Node::restore(std::vector<Record> records, const CallOptions& options) {
  return impl_->wait_for(restoring(std::move(records), options));
}

Result<> Node::join(const CallOptions& options) {
  return impl_->wait_for(node::joining(options));
}

void Node::async_store(const Key& key, const Value& value, const WriteOptions& options,
                       Callback<StoreResult> done) {
  impl_->launch(storing(*impl_, key, value, options), std::move(done));
}

void Node::async_get(const Key& key, const GetOptions& options, Callback<GetResult> done) {
  impl_->launch(single(getting({&key, 1}, options)), std::move(done));
}

void Node::async_store_many(const std::vector<Write>& writes, const StoreManyOptions& options,
                            Callback<std::vector<StoreResult>> done) {
  impl_->launch(storing(*impl_, writes, options), std::move(done));
}

void Node::async_get_many(const std::vector<Key>& keys, const GetOptions& options,
                          Callback<std::vector<GetResult>> done) {
  impl_->launch(getting(keys, options), std::move(done));
}

void Node::async_remove(const Key& key, const RemoveOptions& options, Callback<StoreResult> done) {
  impl_->launch(node::removing(key.id, options), std::move(done));
}

void Node::async_holders(const Key& key, const CallOptions& options,
                         Callback<Result<std::vector<Holder>>> done) {
  impl_->launch(node::surveying(key.id, options), std::move(done));
}

void Node::async_restore(std::vector<Record> records, const CallOptions& options,
                         Callback<std::vector<StoreResult>> done) {
  impl_->launch(restoring(std::move(records), options), std::move(done));
}

void Node::async_join(const CallOptions& options, Callback<Result<>> done) {
  impl_->launch(node::joining(options), std::move(done));
}

void Node::async_sleep(const WaitOptions& options, Callback<Result<>> done) {
  auto wait = node::operation<void>(options.timeout, options.stop, [](auto&, const auto&) {});
  const auto timeout_is_success = [](const Result<>& end) {
    return end.error().code == ErrorCode::timed_out ? Result<>() : end;
  };
  impl_->launch(node::then(std::move(wait), timeout_is_success), std::move(done));
}

}  // namespace hivekad
