#include "dht/search/write.hpp"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/search/query.hpp"
#include "dht/search/repairs.hpp"

namespace hivekad::dht {
namespace {

std::vector<Id> keys_of(const std::vector<Record>& records) {
  std::vector<Id> keys;
  keys.reserve(records.size());
  for (const Record& record : records) keys.push_back(record.key);
  return keys;
}

/// Until a key is settled its peers are only asked for contacts. Then they get the record, and so
/// does any nearer peer that their replies bring to light.
class Write : public Query {
 public:
  Write(Queries& owner, std::vector<Record> records, std::size_t holders, Arrival arrival,
        WriteHandler done)
      : Query(owner, keys_of(records), std::min(holders, owner.context.config.replicas)),
        records_(std::move(records)),
        outcomes_(records_.size()),
        purpose_(arrival == Arrival::write ? Put::Purpose::write : Put::Purpose::repair),
        done_(std::move(done)) {}

 private:
  void on_open(Target& target) override {
    const Record& record = records_[target.index];
    const Receipt receipt = owner_.filter.check(record, context_.environment.unix_now());
    if (receipt.verdict == Verdict::stored) return Query::on_open(target);
    outcomes_[target.index].error = Error{ErrorCode::refused, explain(receipt)};
    outcomes_[target.index].refusals.push_back({context_.self.peer, receipt});
    cut_short(target);
  }

  std::size_t weight(std::size_t index) const override { return size_of(records_[index]); }

  Request::Body request_for(const Batch& batch) override {
    if (!batch.settled) return find_for(batch, Find::Want::contacts);
    Put put{purpose_, neighbours_for(batch)};
    put.records.reserve(batch.questions.size());
    for (const Question& question : batch.questions)
      put.records.push_back(records_[question.index]);
    return put;
  }

  bool on_answer(Target& target, const Contact& from, const Batch& batch, Reply& reply,
                 std::size_t position) override {
    if (!batch.settled) return true;
    WriteOutcome& outcome = outcomes_[target.index];
    Receipt& receipt = std::get<PutReply>(reply.body).answers[position].receipt;
    if (reply.sender.phase == Phase::filled) outcome.is_witnessed = true;
    if (reply.sender.phase == Phase::leaving || is_temporary(receipt))
      unjudged_.insert(target.index);
    // Another takes the place of a holder that is leaving.
    if (reply.sender.phase == Phase::leaving && receipt.verdict == Verdict::failed) return true;
    if (from.peer != context_.self.peer) outcome.local_only = false;
    if (receipt.verdict == Verdict::stored) {
      ++outcome.replicas;
    } else {
      outcome.refusals.push_back({from.peer, std::move(receipt)});
    }
    return true;
  }

  void on_failure(Target& target, const Batch& batch, const Error& error) override {
    if (!batch.settled) return;
    const Verdict verdict =
        error.code == ErrorCode::refused ? Verdict::over_limit : Verdict::failed;
    outcomes_[target.index].refusals.push_back({batch.peer, {verdict, error.message}});
  }

  bool awaits(const Target& target, const Batch& batch) const override {
    return batch.settled == target.settled;
  }

  void on_settled(Target& target) override { target.lookup.restart(); }

  bool on_exhausted(Target& target, Progress progress) override {
    if (target.settled) return progress == Progress::done;
    settle(target);
    return false;
  }

  void on_close(std::size_t index, Target* target, const Error* error) override {
    WriteOutcome& outcome = outcomes_[index];
    outcome.is_witnessed =
        (outcome.is_witnessed || outcome.local_only) && !unjudged_.contains(index);
    if (!outcome.error) outcome.error = error_of(outcome, error);
    if (!outcome.error && target != nullptr) note_if_short(*target);
  }

  /// If a write reaches too few holders and has no fallback replica, it sends the record again, as
  /// a repair, to one that it reached. That holder then checks the others. Otherwise an unreached
  /// holder could come back before any node had noticed its absence, and never get the record.
  void note_if_short(const Target& target) {
    const auto answered = target.lookup.nearest_answered(target.lookup.width());
    if (answered.size() == std::min(target.lookup.width(), target.lookup.candidates().size()))
      return;
    const auto other = std::ranges::find_if(
        answered, [&](const Contact& holder) { return holder.peer != context_.self.peer; });
    if (other != answered.end()) repairs_.add(other->peer, records_[target.index]);
  }

  std::optional<Error> error_of(const WriteOutcome& outcome, const Error* cut_by) const {
    const auto& refusals = outcome.refusals;
    const auto defeat = std::ranges::find_if(refusals, is_defeat, &WriteOutcome::Answer::receipt);
    if (defeat != refusals.end()) return Error{ErrorCode::refused, explain(defeat->receipt)};
    // Our own copy alone is no success if time ran out while others were still being asked.
    const bool reached_others = outcome.replicas > 0 && !outcome.local_only;
    if (cut_by != nullptr && !(reached_others && cut_by->code == ErrorCode::timed_out)) {
      return *cut_by;
    }
    if (outcome.replicas > 0) return std::nullopt;

    for (const auto& [peer, receipt] : refusals) {
      if (receipt.verdict != Verdict::failed) {
        return fail(ErrorCode::refused, "no holder took it: {}", explain(receipt));
      }
    }
    if (refusals.empty()) return Error{ErrorCode::unreachable, "no peer could be reached"};
    const auto& [peer, receipt] = refusals.front();
    if (peer == context_.self.peer) return Error{ErrorCode::local_failure, explain(receipt)};
    return fail(outcome.local_only ? ErrorCode::unreachable : ErrorCode::refused,
                "no holder took it: {}: {}", peer.to_string(), explain(receipt));
  }

  void on_end() override {
    repairs_.send(owner_);
    for (std::size_t i = 0; i < records_.size(); ++i) outcomes_[i].record = std::move(records_[i]);
    done_(std::move(outcomes_));
  }

  std::vector<Record> records_;
  std::vector<WriteOutcome> outcomes_;
  Put::Purpose purpose_;
  /// The records that some holder has refused without comparing them with what it has.
  std::set<std::size_t> unjudged_;
  Repairs repairs_;
  WriteHandler done_;
};

}  // namespace

std::string explain(const Receipt& receipt) {
  if (receipt.verdict == Verdict::superseded) return "a value that expires later is there";
  if (receipt.verdict == Verdict::conflict) {
    return "a different value with the same expiration is there";
  }
  return receipt.detail.empty() ? std::string(to_string(receipt.verdict)) : receipt.detail;
}

bool WriteOutcome::is_defeated() const {
  return std::ranges::any_of(refusals, is_defeat, &Answer::receipt);
}

void write(Queries& queries, std::vector<Record> records, Duration timeout, WriteHandler done,
           const StorePlan& plan) {
  queries.launch_when_released(std::make_shared<Write>(queries, std::move(records), plan.holders,
                                                       plan.arrival, std::move(done)),
                               timeout, plan.stop);
}

}  // namespace hivekad::dht
