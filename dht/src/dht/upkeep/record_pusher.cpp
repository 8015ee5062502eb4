#include "dht/upkeep/record_pusher.hpp"

#include <algorithm>
#include <utility>

#include "dht/peers/references.hpp"
#include "dht/reentry.hpp"

namespace hivekad::dht {
namespace {

/// 80 MB a second at a round trip of 100 ms. One more batch may go past it.
constexpr std::size_t kMaxBytesUnderWay = 8 << 20;
constexpr Duration kRestForFullPeer = std::chrono::milliseconds(500);

Delivery delivery_of(const Receipt& receipt) {
  if (is_temporary(receipt)) return Delivery::deferred;
  // A stock peer gives no reason, and refuses even a record that it has.
  const bool is_rejected =
      receipt.verdict == Verdict::invalid || receipt.verdict == Verdict::over_limit;
  return is_rejected ? Delivery::rejected : Delivery::taken;
}

}  // namespace

void RecordPusher::Job::note(std::size_t key, Delivery outcome) {
  outcomes[key] = std::max(outcomes[key], outcome);
}

void RecordPusher::Job::give_up(std::size_t first_key, Delivery outcome) {
  for (std::size_t key = first_key; key < keys.size(); ++key) note(key, outcome);
  next_key = keys.size();
}

void RecordPusher::deliver(const PeerId& to, std::vector<Id> keys, Handler done) {
  std::vector<Delivery> outcomes(keys.size(), Delivery::taken);
  ready_.push_back(
      std::make_shared<Job>(Job{to, std::move(keys), std::move(done), std::move(outcomes)}));
  advance();
}

void RecordPusher::advance() {
  const Reentry reentry(is_advancing_);
  if (reentry.is_inner()) return;
  const Instant now = context_.environment.now();
  std::erase_if(full_until_, [&](const auto& item) { return item.second <= now; });
  while (!ready_.empty() && bytes_under_way_ < kMaxBytesUnderWay) {
    const auto job = std::move(ready_.front());
    ready_.pop_front();
    if (full_until_.contains(job->to)) job->give_up(job->next_key, Delivery::deferred);
    send_batch(job);
  }
}

void RecordPusher::send_batch(const std::shared_ptr<Job>& job) {
  Put put{Put::Purpose::repair};
  std::vector<std::size_t> owners;
  std::size_t bytes = 0;
  while (job->next_key < job->keys.size() && bytes < kBatchBytes && owners.size() < kBatchKeys) {
    auto read = store_.read(job->keys[job->next_key],
                            {job->after, kBatchBytes - bytes, kBatchKeys - owners.size()});
    if (!read) {
      const bool is_damaged = read.error().code == ErrorCode::malformed;
      job->note(job->next_key, is_damaged ? Delivery::rejected : Delivery::deferred);
    }
    Page page = read ? std::move(*read) : Page{};
    job->after = page.more ? page.records.back().subkey : "";
    for (Record& record : page.records) {
      bytes += size_of(record);
      // The key's other holders may be sending it too. A node on its way out is the only sender.
      if (is_large(record) && context_.takes_records()) {
        put.references.push_back(reference_to(record, owners.size(), context_.self.peer));
      }
      owners.push_back(job->next_key);
      put.records.push_back(std::move(record));
    }
    if (!page.more) ++job->next_key;
  }
  if (owners.empty()) return job->done(std::move(job->outcomes));

  bytes_under_way_ += bytes;
  const auto on_outcome = [this, job, bytes,
                           owners = std::move(owners)](const Result<Reply>& reply) {
    bytes_under_way_ -= bytes;
    take_reply(*job, owners, reply);
    ready_.push_front(job);
    advance();
  };
  send_by_reference(context_, requests_, job->to, std::move(put), {on_outcome});
}

void RecordPusher::take_reply(Job& job, const std::vector<std::size_t>& owners,
                              const Result<Reply>& reply) {
  if (!reply) {
    if (reply.error().code != ErrorCode::refused)
      return job.give_up(owners.front(), Delivery::lost);
    // The message was too large for the peer or for the connection, and the next may not be.
    for (const std::size_t key : owners) job.note(key, Delivery::deferred);
    return;
  }
  const auto& answers = std::get<PutReply>(reply->body).answers;
  for (std::size_t i = 0; i < owners.size(); ++i)
    job.note(owners[i], delivery_of(answers[i].receipt));
  // One large record may be all that it has no room for.
  if (answers.size() > 1 &&
      std::ranges::all_of(answers, is_temporary, &PutReply::Answer::receipt)) {
    full_until_[job.to] = context_.environment.now() + kRestForFullPeer;
  }
}

}  // namespace hivekad::dht
