#include "dht/records/local_store.hpp"

#include <iterator>
#include <memory>
#include <utility>

#include "core/check.hpp"
#include "dht/reentry.hpp"

namespace hivekad::dht {
namespace {

/// One write stops growing here, since RocksDB holds a copy of it and its first writer is waiting.
constexpr std::size_t kGroupBytes = 4 << 20;

}  // namespace

LocalStore::LocalStore(Context& context, Observer observer)
    : context_(context), observer_(std::move(observer)), health_(context) {}

Result<Page> LocalStore::read(const Id& key, const ReadOptions& options) {
  auto page = context_.store.read(key, context_.environment.unix_now(), options);
  if (!page && page.error().code != ErrorCode::invalid_argument) {
    health_.on_read_failure(page.error());
  }
  return page;
}

Result<std::vector<Id>> LocalStore::keys(const Id& from, std::size_t limit) {
  auto keys = context_.store.keys(from, limit);
  if (!keys) health_.on_read_failure(keys.error());
  return keys;
}

void LocalStore::put(std::vector<Record> records, const PutOptions& options, PutHandler done) {
  if (records.empty()) return done({}, {});
  std::size_t bytes = 0;
  for (const Record& record : records) bytes += size_of(record);
  unwritten_bytes_ += bytes;
  queue_.push_back({std::move(records), options, bytes, std::move(done)});
  advance();
}

void LocalStore::change(std::function<Result<std::size_t>(Store&)> work,
                        std::function<void(Result<std::size_t>)> done) {
  const auto outcome = std::make_shared<Result<std::size_t>>(0);
  queue_.push_back(
      {.work = [outcome, work = std::move(work)](Store& store) { *outcome = work(store); },
       .on_done = [outcome, done = std::move(done)] { done(std::move(*outcome)); }});
  advance();
}

void LocalStore::when_written(std::function<void()> done) {
  if (!under_way_ && queue_.empty()) return done();
  queue_.push_back({.work = [](Store& /*store*/) {}, .on_done = std::move(done)});
}

std::vector<Id> LocalStore::unwritten_keys() const {
  std::vector<Id> keys;
  const auto add = [&](const auto& jobs) {
    for (const Job& job : jobs) {
      for (const Record& record : job.records) keys.push_back(record.key);
    }
  };
  if (under_way_) add(under_way_->jobs);
  add(queue_);
  return keys;
}

void LocalStore::check_health() {
  for (const Error& warning : context_.store.take_warnings()) health_.on_warning(warning);
}

void LocalStore::advance() {
  // A handler may queue more, which this loop then finds.
  const Reentry reentry(is_advancing_);
  if (reentry.is_inner()) return;
  while (!under_way_ && !queue_.empty()) {
    Group group = next_group();
    const UnixTime now = context_.environment.unix_now();
    if (context_.store.is_quick(group.jobs.front().work ? SIZE_MAX : group.bytes)) {
      group.write(context_.store, now);
      finish(std::move(group));
      continue;
    }
    under_way_ = std::make_shared<Group>(std::move(group));
    context_.environment.offload(
        [shared = under_way_, &store = context_.store, now] { shared->write(store, now); },
        [this] {
          finish(std::move(*std::exchange(under_way_, nullptr)));
          advance();
        });
  }
}

LocalStore::Group LocalStore::next_group() {
  Group group;
  do {
    group.bytes += queue_.front().bytes;
    group.jobs.push_back(std::move(queue_.front()));
    queue_.pop_front();
  } while (!group.jobs.front().work && !queue_.empty() && !queue_.front().work &&
           group.bytes + queue_.front().bytes <= kGroupBytes);
  return group;
}

void LocalStore::Group::write(Store& store, UnixTime now) {
  if (jobs.front().work) return jobs.front().work(store);
  std::vector<PutBatch> batches;
  batches.reserve(jobs.size());
  for (const Job& job : jobs) batches.push_back({job.records, job.options});
  receipts = store.put_all(batches, now);
}

void LocalStore::finish(Group group) {
  if (group.jobs.front().work) return group.jobs.front().on_done();
  unwritten_bytes_ -= group.bytes;
  health_.on_put(group.receipts);
  // All are observed first, since a handler may rely on what the observer knows of the store.
  std::span<const Receipt> unseen = group.receipts;
  for (const Job& job : group.jobs) {
    HIVEKAD_CHECK(job.records.size() <= unseen.size());
    observer_(job.records, unseen.first(job.records.size()));
    unseen = unseen.subspan(job.records.size());
  }
  auto next = std::move_iterator(group.receipts.begin());
  for (Job& job : group.jobs) {
    const auto first = std::exchange(next, next + std::ssize(job.records));
    job.on_put(std::move(job.records), std::vector<Receipt>(first, next));
  }
}

}  // namespace hivekad::dht
