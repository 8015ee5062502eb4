#include "dht/server.hpp"

#include <algorithm>
#include <utility>

#include "dht/wire/records.hpp"

namespace hivekad::dht {

Reply::Body Server::serve(const PeerId& from, Request::Body body, std::size_t reply_bytes) {
  if (const auto* request = std::get_if<Find>(&body)) return find(from, *request, reply_bytes);
  if (auto* request = std::get_if<Put>(&body)) return put(from, std::move(*request));
  return Pong{context_.environment.unix_now()};
}

FindReply Server::find(const PeerId& from, const Find& request, std::size_t reply_bytes) {
  FindReply reply;
  reply.answers.reserve(request.queries.size());
  for (const auto& [key, after] : request.queries) {
    FindReply::Answer& answer = reply.answers.emplace_back();
    answer.nearest = nearest(key, request.neighbours, from);
    if (request.want == Find::Want::digest) answer.digest = digest(key);
    if (request.want != Find::Want::records) continue;
    if (reply_bytes == 0) {
      answer.page.more = true;
      continue;
    }
    answer.page = read(key, {after, reply_bytes, reply_bytes / kRecordFramingBytes + 1});
    for (const Record& record : answer.page.records) {
      reply_bytes -= std::min(reply_bytes, size_of(record));
    }
  }
  return reply;
}

PutReply Server::put(const PeerId& from, Put request) {
  const UnixTime now = context_.environment.unix_now();
  PutReply reply;
  reply.answers.reserve(request.records.size());
  std::vector<Record> admitted;
  std::vector<Receipt*> their_receipts;
  for (Record& record : request.records) {
    auto& [contacts, receipt] = reply.answers.emplace_back();
    contacts = nearest(record.key, request.neighbours, from);
    receipt = context_.holds_records ? gate_.check(record, now)
                                     : Receipt{Verdict::failed, "this node holds no records"};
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

std::vector<Receipt> Server::put(std::span<const Record> records, const PutOptions& options) {
  if (records.empty()) return {};
  return context_.store.put(records, context_.environment.unix_now(), options);
}

std::uint64_t Server::digest(const Id& key) {
  const UnixTime now = context_.environment.unix_now();
  std::uint64_t sum = 0;
  for (std::string after;;) {
    const auto page =
        context_.store.read(key, now, {after, kBatchBytes, kBatchBytes / kRecordFramingBytes});
    if (!page) return 0;
    sum += digest_of(page->records);
    if (!page->more) return sum;
    after = page->records.back().subkey;
  }
}

Page Server::read(const Id& key, const ReadOptions& options) {
  const UnixTime now = context_.environment.unix_now();
  auto page = context_.store.read(key, now, options);
  if (!page) {
    context_.config.log(LogLevel::debug, "cannot read {}: {}", key.hex(), page.error().message);
    return {};
  }
  const Entry* cached = cache_.find(key, now);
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
