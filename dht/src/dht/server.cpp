#include "dht/server.hpp"

#include <algorithm>
#include <utility>

#include "dht/wire/records.hpp"

namespace hivekad::dht {
namespace {

// These bound a reply that may be much larger than a batch, as one for a stock reader is. Its cost
// follows the number of records more than their size.
constexpr std::size_t kMaxRecordsOfKey = 100'000;
constexpr std::size_t kMaxRecordsInReply = 2 * kMaxRecordsOfKey;

/// Leaves only what the asker needs to go on from.
void reduce_to_digest(FindReply::Answer& answer) {
  auto& records = answer.page.records;
  answer.digest = digest_of(records);
  if (!answer.page.more) {
    records = std::vector<Record>();
  } else {
    records = std::vector<Record>{{records.back().key, records.back().subkey}};
  }
}

}  // namespace

Reply::Body Server::serve(const PeerId& from, Request::Body body, std::size_t reply_bytes) {
  if (const auto* request = std::get_if<Find>(&body)) return find(from, *request, reply_bytes);
  if (auto* request = std::get_if<Put>(&body)) return put(from, std::move(*request));
  return Pong{context_.environment.unix_now()};
}

FindReply Server::find(const PeerId& from, const Find& request, std::size_t reply_bytes) {
  FindReply reply;
  reply.answers.reserve(request.queries.size());
  if (request.interest && !request.queries.empty()) {
    reply.is_watching = watchers_.subscribe(from, request.queries[0].key, *request.interest);
  }
  std::size_t records_left = kMaxRecordsInReply;
  for (const auto& [key, after] : request.queries) {
    FindReply::Answer& answer = reply.answers.emplace_back();
    answer.nearest = nearest(key, request.neighbours, from);
    if (request.want == Find::Want::contacts) continue;
    if (reply_bytes == 0 || records_left == 0) {
      answer.page.more = true;
      continue;
    }
    const std::size_t most =
        std::min({reply_bytes / kRecordFramingBytes + 1, kMaxRecordsOfKey, records_left});
    answer.page = read(key, {after, reply_bytes, most}, request.want == Find::Want::records);
    records_left -= std::min(records_left, answer.page.records.size());
    for (const Record& record : answer.page.records) {
      reply_bytes -= std::min(reply_bytes, size_of(record));
    }
    if (request.want == Find::Want::digest) reduce_to_digest(answer);
  }
  return reply;
}

PutReply Server::put(const PeerId& from, Put request) {
  const UnixTime now = context_.environment.unix_now();
  const Instant deadline = context_.environment.now() + context_.config.request_timeout / 3;
  PutReply reply;
  reply.answers.reserve(request.records.size());
  std::vector<Record> admitted;
  std::vector<Receipt*> their_receipts;
  for (Record& record : request.records) {
    auto& [contacts, receipt] = reply.answers.emplace_back();
    contacts = nearest(record.key, request.neighbours, from);
    receipt = admit(record, now, deadline);
    if (receipt.verdict != Verdict::stored) continue;
    if (request.purpose == Put::Purpose::cache) {
      receipt.verdict = cache_.put(std::move(record));
    } else {
      admitted.push_back(std::move(record));
      their_receipts.push_back(&receipt);
    }
  }
  const auto arrival = request.purpose == Put::Purpose::write ? Arrival::write : Arrival::repair;
  auto receipts = put(admitted, {arrival, from});
  for (std::size_t i = 0; i < receipts.size(); ++i) *their_receipts[i] = std::move(receipts[i]);
  return reply;
}

Receipt Server::admit(const Record& record, UnixTime now, Instant deadline) const {
  if (!context_.holds_records) return {Verdict::failed, "this node holds no records"};
  // The writer chooses its keys, and with them what a signature costs to check.
  if (context_.environment.now() > deadline) {
    return {Verdict::over_limit,
            fmt::format("checking the batch took over a third of request_timeout, {:g} s",
                        to_seconds(context_.config.request_timeout))};
  }
  return gate_.check(record, now);
}

std::vector<Receipt> Server::put(std::span<const Record> records, const PutOptions& options) {
  if (records.empty()) return {};
  auto receipts = context_.store.put(records, context_.environment.unix_now(), options);
  health_.on_put(receipts);
  watchers_.on_put(records, receipts);
  return receipts;
}

Page Server::read(const Id& key, const ReadOptions& options, bool with_cache) {
  const UnixTime now = context_.environment.unix_now();
  auto page = context_.store.read(key, now, options);
  if (!page) {
    context_.config.log(LogLevel::debug, "cannot read {}: {}", key.hex(), page.error().message);
    return {};
  }
  const Entry* cached = with_cache ? cache_.find(key, now) : nullptr;
  if (cached == nullptr || page->more || !options.after.empty()) return std::move(*page);
  Entry both = *cached;
  for (Record& record : page->records) both.merge(std::move(record));
  return {std::move(both).records()};
}

std::vector<Contact> Server::nearest(const Id& key, std::size_t count, const PeerId& asker) const {
  if (count == 0) return {};
  return contacts_.table().nearest(key, std::min(count, kBucketSize), asker);
}

}  // namespace hivekad::dht
