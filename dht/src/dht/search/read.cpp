#include "dht/search/read.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <utility>

#include "core/errors.hpp"
#include "dht/records/entry.hpp"
#include "dht/search/search.hpp"
#include "dht/search/trace.hpp"

namespace hivekad::dht {
namespace {

/// A holder that pages on past this is lying, or holds more than a reader can use.
constexpr std::size_t kMaxBytesFromHolder = 256 << 20;
/// Enough for the first answer to come quickly even if one holder is slow.
constexpr std::size_t kParallelismForFirstValue = 2;

/// What one holder has said of one key.
struct Copy {
  Contact holder;
  std::vector<Record> records;
  std::size_t bytes = 0;
  bool is_whole = false;
  std::optional<Error> error;
};

/// One key's state while it is open.
struct Reading {
  Entry merged;
  std::vector<Copy> copies;

  Copy& copy_of(const Contact& holder) {
    for (Copy& copy : copies) {
      if (copy.holder.peer == holder.peer) return copy;
    }
    return copies.emplace_back(Copy{holder});
  }
};

/// The records of `latest` that a holder of `held` needs.
std::vector<Record> lacking(const std::vector<Record>& held, const std::vector<Record>& latest) {
  Entry theirs;
  for (const Record& record : held) theirs.merge(record);
  // Stock peers keep no floor, and would be sent one on every read. It matters only to a holder
  // that has something for it to remove.
  const bool skip_floor = latest.size() > 1 && std::ranges::none_of(held, [&](const Record& old) {
                            return is_under_floor(old, latest.front().expiration);
                          });
  std::vector<Record> records;
  for (const Record& record : latest) {
    if (!theirs.contains(record) && !(skip_floor && record.is_plain())) records.push_back(record);
  }
  return records;
}

class Read : public Search {
 public:
  Read(Searches& owner, std::vector<Id> keys, const ReadPlan& plan, ReadHandler done)
      : Search(owner, std::move(keys), plan.survey ? wide(owner) : owner.context.config.replicas),
        plan_(plan),
        outcomes_(keys_.size()),
        done_(std::move(done)) {
    if (plan.trace) trace_.emplace(context_.environment, plan.trace);
  }

 private:
  /// Takes in former holders, which have the record until repair reaches their successors.
  static std::size_t wide(const Searches& owner) {
    return std::min(2 * owner.context.config.replicas, kBucketSize);
  }

  void on_open(Target& target) override {
    Search::on_open(target);
    if (trace_) trace_->note_candidates(target.lookup, 1);
    if (!context_.holds_records) return;
    // Our own copy may be the only one, as when it was stored before we had peers. It may also be
    // a stale one, so it can end the read only if we are among the key's holders.
    const auto& candidates = target.lookup.candidates();
    const auto rank = std::ranges::find(candidates, context_.self, &Lookup<Id>::Candidate::contact);
    auto page = context_.store.read(keys_[target.index], context_.environment.unix_now());
    if (!page) return;
    Reading& reading = readings_[target.index];
    Copy& own = reading.copy_of(context_.self);
    own.records = std::move(page->records);
    merge(reading, own);
    const bool is_holder = std::cmp_less(rank - candidates.begin(), target.lookup.width());
    target.lookup.answered(context_.self);
    if (is_holder && is_enough(reading)) cut_short(target);
  }

  std::size_t parallelism(const Target& target) const override {
    const bool first_will_do = plan_.enough == kNever && !plan_.survey && target.settled &&
                               target.lookup.width() == context_.config.replicas;
    return first_will_do ? kParallelismForFirstValue : Search::parallelism(target);
  }

  Request::Body request_for(const Batch& batch) override {
    for (std::size_t i = 0; trace_ && i < batch.questions.size(); ++i) {
      trace_->on_question(keys_[batch.questions[i].index], batch.peer);
    }
    return find_for(batch, Find::Want::records);
  }

  bool on_answer(Target& target, const Contact& from, const Batch& batch, Reply::Body& reply,
                 std::size_t position) override {
    Page& page = std::get<FindReply>(reply).answers[position].page;
    if (trace_) trace_->on_answer(target.lookup, from.peer, page.records.size());
    Reading& reading = readings_[target.index];
    Copy& copy = reading.copy_of(from);
    const bool is_stuck = page.more && page.records.empty() && position == 0;
    for (Record& record : page.records) {
      copy.bytes += size_of(record);
      if (record.key == keys_[target.index]) copy.records.push_back(std::move(record));
    }
    if (is_stuck || copy.bytes > kMaxBytesFromHolder) {
      copy = {.holder = from, .error = Error{ErrorCode::malformed, "its pages do not end"}};
      target.lookup.failed(from.peer);
      return false;
    }
    if (page.more) {
      const std::string after = copy.records.empty() ? "" : copy.records.back().subkey;
      ask(target, batch.peer, {target.index, after, true});
      return false;
    }
    merge(reading, copy);
    if (from.peer != context_.self.peer) outcomes_[target.index].local_only = false;
    if (!copy.records.empty() && is_enough(reading)) cut_short(target);
    return true;
  }

  void on_failure(Target& target, const Batch& batch, const Error& error) override {
    if (trace_) trace_->on_failure(keys_[target.index], batch.peer, error);
    for (const auto& candidate : target.lookup.candidates()) {
      if (candidate.contact.peer != batch.peer) continue;
      readings_[target.index].copy_of(candidate.contact).error = error;
    }
  }

  void merge(Reading& reading, Copy& copy) {
    // Replicas mostly agree, and comparing is far cheaper than validating and merging.
    const bool seen = std::ranges::any_of(reading.copies, [&](const Copy& other) {
      return other.is_whole && other.records == copy.records;
    });
    copy.is_whole = true;
    if (seen) return;
    const UnixTime now = context_.environment.unix_now();
    std::erase_if(copy.records, [&](const Record& record) {
      if (reading.merged.contains(record)) return false;
      return !owner_.gate.is_readable(record, now) ||
             reading.merged.merge(record) == Verdict::invalid;
    });
  }

  bool is_enough(const Reading& reading) const {
    return !plan_.survey && !reading.merged.empty() && reading.merged.expiration() >= plan_.enough;
  }

  bool on_quiet(Target& target, Progress progress) override {
    if (plan_.survey) return !has_slow_candidate(target);
    if (!readings_[target.index].merged.empty()) return true;
    if (target.lookup.width() >= wide(owner_)) return progress == Progress::done || heard(target);
    target.lookup.widen(wide(owner_));
    stir(target);
    return false;
  }

  static bool has_slow_candidate(const Target& target) {
    return std::ranges::any_of(target.lookup.candidates(), [](const auto& candidate) {
      return candidate.state == Lookup<Id>::State::slow;
    });
  }

  /// Whether as many have answered as there should be replicas.
  bool heard(const Target& target) const {
    const std::size_t replicas = context_.config.replicas;
    return target.lookup.nearest_answered(replicas).size() == replicas;
  }

  void on_close(std::size_t index, Target* target, const Error* error) override {
    ReadOutcome& outcome = outcomes_[index];
    Reading reading = std::move(readings_[index]);
    readings_.erase(index);
    if (error != nullptr) {
      outcome.error = *error;
      return;
    }
    reading.merged.drop_expired(context_.environment.unix_now());
    outcome.records = std::move(reading.merged).records();
    if (outcome.records.empty()) {
      outcome.error = outcome.local_only
                          ? Error{ErrorCode::unreachable,
                                  "no peer could be reached, and there is no local record"}
                          : Error{ErrorCode::not_found, "there is no such record"};
    }
    if (plan_.survey) {
      outcome.versions = versions_of(reading, *target);
    } else if (plan_.enough != kNever && !outcome.records.empty()) {
      plan_repairs(reading, *target, outcome.records);
    }
  }

  static std::vector<ReadOutcome::Version> versions_of(Reading& reading, const Target& target) {
    std::vector<ReadOutcome::Version> versions;
    std::size_t live = 0;
    for (const auto& candidate : target.lookup.candidates()) {
      Copy& copy = reading.copy_of(candidate.contact);
      if (copy.error) versions.push_back({copy.holder, *copy.error});
      if (!copy.is_whole) continue;
      versions.push_back({copy.holder, std::move(copy.records)});
      if (++live == target.lookup.width()) break;
    }
    return versions;
  }

  void plan_repairs(Reading& reading, const Target& target, const std::vector<Record>& latest) {
    std::size_t holders = 0;
    for (const auto& candidate : target.lookup.candidates()) {
      if (candidate.state == Lookup<Id>::State::failed) continue;
      if (holders++ == context_.config.replicas) break;
      const Copy& copy = reading.copy_of(candidate.contact);
      if (!copy.is_whole || copy.records == latest) continue;
      for (Record& record : lacking(copy.records, latest)) {
        Repair& repair = repairs_[copy.holder.peer];
        // One request for each holder. What does not fit is left to a later read, or to upkeep.
        if (repair.bytes >= kBatchBytes || repair.put.records.size() == kBatchKeys) break;
        repair.bytes += size_of(record);
        repair.put.records.push_back(std::move(record));
      }
    }
  }

  void on_end() override {
    if (trace_) trace_->on_end();
    for (auto& [peer, repair] : repairs_) {
      if (peer == context_.self.peer) {
        owner_.server.put(repair.put.records, {Arrival::repair});
      } else {
        owner_.requests.send(peer, std::move(repair.put), {});
      }
    }
    done_(std::move(outcomes_));
  }

  struct Repair {
    Put put{Put::Purpose::repair};
    std::size_t bytes = 0;
  };

  ReadPlan plan_;
  std::optional<Trace> trace_;
  std::map<std::size_t, Reading> readings_;
  std::map<PeerId, Repair> repairs_;
  std::vector<ReadOutcome> outcomes_;
  ReadHandler done_;
};

}  // namespace

void read(Searches& searches, std::vector<Id> keys, const ReadPlan& plan, Duration timeout,
          ReadHandler done) {
  searches.launch_when_released(
      std::make_shared<Read>(searches, std::move(keys), plan, std::move(done)), timeout);
}

}  // namespace hivekad::dht
