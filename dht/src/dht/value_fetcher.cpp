#include "dht/value_fetcher.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/reentry.hpp"
#include "dht/wire/records.hpp"

namespace hivekad::dht {
namespace {

// These bound the memory and the traffic that small requests can cause.
constexpr std::size_t kMaxJobs = 128;
constexpr std::size_t kMaxWaitingBytes = 16 << 20;
constexpr std::size_t kMaxRunningJobs = 16;
/// Its further jobs wait for these, so a peer that stalls them holds up nobody else.
constexpr std::size_t kMaxRunningJobsOfPeer = 3;

Find::KeyRequest request_for(const Record& record) {
  return {record.key, {}, {record.is_plain() ? "" : record.subkey}};
}

/// Completes the put's record from the page, if that has it.
bool take_value(Put& put, const Reference& reference, Page& page) {
  Record& wanted = put.records[reference.position];
  const auto found = std::ranges::find_if(page.records, [&](const Record& record) {
    return record.key == wanted.key && record.subkey == wanted.subkey &&
           record.expiration == wanted.expiration && digest_of({&record, 1}) == reference.digest;
  });
  if (found != page.records.end()) wanted.value = std::move(found->value);
  return found != page.records.end();
}

}  // namespace

void ValueFetcher::put(const PeerId& from, const Sender& sender, Put request,
                       Server::Respond respond) {
  // The Server then turns each record down, whatever its value.
  if (!context_.takes_records())
    return server_.put(from, sender, std::move(request), std::move(respond));
  if (const auto sound = check(from, request); !sound) return respond(sound.error());
  std::vector<Id> keys;
  keys.reserve(request.references.size());
  for (const Reference& reference : request.references)
    keys.push_back(request.records[reference.position].key);
  std::ranges::sort(keys);
  const std::size_t bytes = size_of(request.records);
  jobs_.push_back({from, sender, std::move(request), std::move(respond), std::move(keys), bytes});
  advance();
}

Result<> ValueFetcher::check(const PeerId& from, const Put& put) const {
  std::size_t waiting_bytes = size_of(put.records);
  for (const Job& job : jobs_) waiting_bytes += job.bytes;
  if (jobs_.size() >= kMaxJobs || waiting_bytes > kMaxWaitingBytes ||
      put.records.size() > kBatchKeys || running_jobs() == kMaxRunningJobs) {
    return fail(ErrorCode::refused, "too many values are being fetched");
  }
  std::size_t bytes = 0;
  for (const Reference& reference : put.references) {
    if (reference.value_bytes > context_.config.limits.max_value_bytes || bytes >= kBatchBytes) {
      return fail(ErrorCode::refused, "the values are too large to fetch");
    }
    bytes += reference.value_bytes;
    const PeerId& source = reference.source;
    if (source != from && source != context_.self.peer &&
        contacts_.table().find(source) == nullptr) {
      return fail(ErrorCode::refused, "the source {} is not a contact", source.to_string());
    }
  }
  return {};
}

std::size_t ValueFetcher::running_jobs() const {
  return std::ranges::count_if(jobs_, &Job::is_running);
}

bool ValueFetcher::may_start(const Job& job) const {
  if (job.is_running) return false;
  std::size_t of_peer = 0;
  for (const Job& other : jobs_) {
    if (!other.is_running) continue;
    const auto is_shared = [&](const Id& key) {
      return std::ranges::binary_search(other.keys, key);
    };
    if (other.from == job.from && ++of_peer == kMaxRunningJobsOfPeer) return false;
    if (std::ranges::any_of(job.keys, is_shared)) return false;
  }
  return true;
}

void ValueFetcher::advance() {
  const Reentry reentry(is_advancing_);
  if (reentry.is_inner()) return;
  while (running_jobs() < kMaxRunningJobs) {
    const auto next =
        std::ranges::find_if(jobs_, [this](const Job& job) { return may_start(job); });
    if (next == jobs_.end()) return;
    start(next);
  }
}

void ValueFetcher::start(JobRef job) {
  job->is_running = true;
  std::map<PeerId, std::vector<Reference>> by_source;
  for (const Reference& reference : job->put.references) {
    const Find::KeyRequest wanted = request_for(job->put.records[reference.position]);
    // The record may come after its key's floor.
    auto ours = store_.read(wanted.key, {.page_records = 2, .subkey = wanted.slice.subkey});
    if (ours && take_value(job->put, reference, *ours)) continue;
    ++job->missing;
    if (reference.source != context_.self.peer) by_source[reference.source].push_back(reference);
  }
  for (auto& [source, references] : by_source) fetch(job, source, std::move(references));
  store_if_whole(job);
}

void ValueFetcher::fetch(JobRef job, const PeerId& source, std::vector<Reference> references) {
  Find find{Find::Want::records};
  for (const Reference& reference : references) {
    find.keys.push_back(request_for(job->put.records[reference.position]));
    find.expected_bytes += reference.value_bytes;
  }
  ++job->awaited;
  auto on_outcome = [this, job, references = std::move(references)](Result<Reply> reply) {
    for (std::size_t i = 0; reply && i < references.size(); ++i) {
      Page& page = std::get<FindReply>(reply->body).answers[i].page;
      if (take_value(job->put, references[i], page)) --job->missing;
    }
    --job->awaited;
    store_if_whole(job);
  };
  requests_.send(source, std::move(find), {std::move(on_outcome)});
}

void ValueFetcher::store_if_whole(JobRef job) {
  if (job->awaited > 0) return;
  if (job->missing > 0)
    return finish(job, fail(ErrorCode::refused, "a value could not be fetched"));
  // The job lasts until the write is done, so that the next one finds the values in the store.
  server_.put(PeerId(job->from), Sender(job->sender), std::move(job->put),
              std::bind_front(&ValueFetcher::finish, this, job));
}

void ValueFetcher::finish(JobRef job, Result<Reply> outcome) {
  const Server::Respond respond = std::move(job->respond);
  jobs_.erase(job);
  respond(std::move(outcome));
  advance();
}

}  // namespace hivekad::dht
