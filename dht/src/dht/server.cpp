#include "dht/server.hpp"

#include <algorithm>
#include <utility>

#include "dht/records/legacy.hpp"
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

/// `asked` are the request's keys or records.
void leave_out_contacts_if_known(auto& answers, const auto& asked, ContactsDigest known) {
  if (known == 0) return;
  ContactsDigest named = 0;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    for (const Contact& contact : answers[i].nearest) named += digest_of(asked[i].key, contact);
  }
  if (named != known) return;
  for (auto& answer : answers) answer.nearest.clear();
}

}  // namespace

Result<Reply> Server::find(const PeerId& from, const Sender& sender, const Find& request,
                           std::size_t reply_bytes) {
  FindReply reply;
  reply.answers.reserve(request.keys.size());
  if (request.subscription && !request.keys.empty()) {
    reply.is_watching = watchers_.subscribe(from, request.keys[0].key, *request.subscription);
  }
  const bool wants_records = request.want == Find::Want::records;
  std::size_t records_left = kMaxRecordsInReply;
  std::size_t room_for_large = request.room_for_large;
  for (const Find::KeyRequest& wanted : request.keys) {
    const auto& [key, after, slice] = wanted;
    FindReply::Answer& answer = reply.answers.emplace_back();
    answer.nearest = nearest(key, request, from);
    if (request.want == Find::Want::contacts) continue;
    if (reply_bytes == 0 || records_left == 0) {
      answer.page.more = true;
      continue;
    }
    const std::size_t most = std::min({reply_bytes / kRecordFramingBytes + 1, kMaxRecordsOfKey,
                                       records_left, slice.limit > 0 ? slice.limit : SIZE_MAX});
    auto page = store_.read(key, {after, reply_bytes, most, slice.subkey, slice.start});
    if (!page) {
      if (sender.revision == 0) return Error{ErrorCode::refused, page.error().message};
      answer.refusal = page.error().message;
      continue;
    }
    answer.page = std::move(*page);
    if (wants_records) add_cached(wanted, answer.page);
    records_left -= std::min(records_left, answer.page.records.size());
    const std::size_t bytes = size_of(answer.page.records);
    reply_bytes -= std::min(reply_bytes, bytes);
    if (!wants_records) {
      reduce_to_digest(answer);
      // The asker may leave on our word. A digest that differs makes it send the key, which we
      // then keep.
      if (is_releasing(key)) ++answer.digest;
    } else if (sender.revision == 0) {
      legacy::show(answer.page, context_.environment.unix_now());
    } else if (request.room_for_large > 0 && bytes >= kLargeRecordBytes) {
      if (bytes > room_for_large) {
        reduce_to_digest(answer);
        answer.withheld_bytes = bytes;
      } else {
        room_for_large -= bytes;
      }
    }
  }
  leave_out_contacts_if_known(reply.answers, request.keys, request.known);
  return Reply{context_.sender(), std::move(reply)};
}

void Server::put(const PeerId& from, const Sender& sender, Put request, Respond respond) {
  const UnixTime now = context_.environment.unix_now();
  const Instant deadline = context_.environment.now() + context_.config.request_timeout / 3;
  const Find naming{.neighbours = request.neighbours};
  PutReply reply;
  reply.answers.reserve(request.records.size());
  for (const Record& record : request.records) {
    reply.answers.push_back({nearest(record.key, naming, from)});
  }
  leave_out_contacts_if_known(reply.answers, request.records, request.known);
  std::vector<Record> admitted;
  admitted.reserve(request.records.size());
  for (std::size_t i = 0; i < request.records.size(); ++i) {
    Record& record = request.records[i];
    Receipt& receipt = reply.answers[i].receipt;
    receipt = admit(record, now, deadline);
    if (receipt.verdict != Verdict::stored) continue;
    if (request.purpose == Put::Purpose::cache) {
      receipt.verdict = cache_.put(std::move(record));
    } else {
      admitted.push_back(std::move(record));
    }
  }
  auto on_put = [this, reply = std::move(reply), respond = std::move(respond)](
                    const std::vector<Record>& /*records*/, std::vector<Receipt> receipts) mutable {
    auto next = receipts.begin();
    for (auto& [contacts, receipt] : reply.answers) {
      if (receipt.verdict == Verdict::stored && next != receipts.end())
        receipt = std::move(*next++);
    }
    respond(Reply{context_.sender(), std::move(reply)});
  };
  const auto arrival = request.purpose == Put::Purpose::write ? Arrival::write : Arrival::repair;
  if (arrival == Arrival::write && sender.revision == 0) {
    return put_for_legacy_writer(std::move(admitted), {arrival, from}, std::move(on_put));
  }
  store_.put(std::move(admitted), {arrival, from}, std::move(on_put));
}

/// Such a writer cannot get past a removal by itself.
void Server::put_for_legacy_writer(std::vector<Record> records, const PutOptions& options,
                                   LocalStore::PutHandler done) {
  auto on_put = [this, options, done = std::move(done)](const std::vector<Record>& tried,
                                                        std::vector<Receipt> receipts) mutable {
    std::vector<Record> again;
    std::vector<std::size_t> positions;
    std::size_t bytes_read = 0;
    for (std::size_t i = 0; i < tried.size() && bytes_read < kBatchBytes; ++i) {
      if (receipts[i].verdict != Verdict::superseded || !context_.takes_records()) continue;
      const std::string_view subkey = tried[i].is_plain() ? std::string_view() : tried[i].subkey;
      auto page = store_.read(tried[i].key, {{}, kBatchBytes, kBatchKeys, subkey});
      if (!page) continue;
      bytes_read += size_of(page->records);
      const Entry held(std::move(page->records));
      if (auto record = page->more ? std::nullopt : legacy::rewritten(tried[i], held)) {
        again.push_back(std::move(*record));
        positions.push_back(i);
      }
    }
    store_.put(std::move(again), options,
               [positions, receipts = std::move(receipts), done = std::move(done)](
                   const std::vector<Record>& /*records*/, std::vector<Receipt> later) mutable {
                 for (std::size_t i = 0; i < later.size(); ++i) {
                   receipts[positions[i]] = std::move(later[i]);
                 }
                 done({}, std::move(receipts));
               });
  };
  store_.put(std::move(records), options, std::move(on_put));
}

Receipt Server::admit(const Record& record, UnixTime now, Instant deadline) const {
  if (!context_.holds_records) return {Verdict::failed, "this node holds no records"};
  if (context_.phase == Phase::leaving) return {Verdict::failed, "this node is stopping"};
  // The writer chooses its keys, and with them what a signature costs to check.
  if (context_.environment.now() > deadline) {
    return {Verdict::over_limit,
            fmt::format("checking the batch took over a third of request_timeout, {:g} s",
                        to_seconds(context_.config.request_timeout))};
  }
  return filter_.check(record, now);
}

void Server::add_cached(const Find::KeyRequest& request, Page& page) {
  if (cache_.empty() || !request.after.empty() || (page.more && request.slice.is_whole())) return;
  const Entry* cached = cache_.find(request.key, context_.environment.unix_now());
  if (cached == nullptr) return;
  const std::string end = page.more ? position_of(page.records.back().subkey) : "";
  Entry both = *cached;
  for (Record& record : page.records) both.merge(std::move(record));
  page.records = std::move(both).records();
  // The asker goes on from the last record, and would skip the stored ones before it.
  if (page.more) cut_after(page.records, end);
  request.slice.narrow(page);
}

std::vector<Contact> Server::nearest(const Id& key, const Find& request,
                                     const PeerId& asker) const {
  const std::size_t count = std::min(request.neighbours, kBucketSize);
  if (count == 0 || context_.config.client_only) return {};
  using Kind = Contacts::Kind;
  std::vector<Contact> contacts =
      contacts_.nearest(key, count, request.wants_filled ? Kind::filled : Kind::staying, asker);
  if (!contacts_.has_leavers() || request.wants_filled || request.want == Find::Want::digest) {
    return contacts;
  }
  // Those that are leaving take no records, but may be the only ones that have the key's.
  const auto leavers = contacts_.nearest(key, kBucketSize / 2, Kind::leaving, asker);
  contacts.resize(std::min(contacts.size(), kBucketSize - leavers.size()));
  contacts.insert(contacts.end(), leavers.begin(), leavers.end());
  std::ranges::sort(contacts, {},
                    [&](const Contact& contact) { return distance(key, contact.id); });
  return contacts;
}

}  // namespace hivekad::dht
