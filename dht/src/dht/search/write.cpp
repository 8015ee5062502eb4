#include "dht/search/write.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/peers/references.hpp"
#include "dht/search/query.hpp"
#include "dht/search/rate_meter.hpp"
#include "dht/search/repairs.hpp"
#include "dht/search/send_window.hpp"

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// Between looks at how fast large records are leaving, or two round trips if that is longer.
constexpr Duration kRateCheckInterval = 100ms;
/// A rate that grows faster than this from lap to lap is still in TCP's slow start.
constexpr double kSlowStartGrowth = 1.5;
/// Below this, the records have arrived and are waiting for disks.
constexpr double kLeastBytesPerSecond = 10e3;
/// A holder needs about this many to reach a source and fetch from it, even on a fast link.
constexpr int kRoundTripsToFetch = 10;

std::vector<Id> keys_of(const std::vector<Record>& records) {
  std::vector<Id> keys;
  keys.reserve(records.size());
  for (const Record& record : records) keys.push_back(record.key);
  return keys;
}

/// Until a key is settled its peers are only asked for contacts. Then they get the record, and so
/// does any nearer peer that their replies bring to light.
///
/// Large records go to all of their holders at once, unless our own link turns out to be slow. Then
/// each goes to one holder, and the others are sent a reference to that one's copy.
class Write : public Query {
 public:
  Write(Queries& owner, std::vector<Record> records, std::size_t holders, Arrival arrival,
        WriteHandler done)
      : Query(owner, keys_of(records), std::min(holders, owner.context.config.replicas)),
        records_(std::move(records)),
        outcomes_(records_.size()),
        purpose_(arrival == Arrival::write ? Put::Purpose::write : Put::Purpose::repair),
        window_(owner.requests.is_near({}) ? SendWindow::kMostBytes : SendWindow::kLeastBytes),
        meter_(context_.environment),
        next_lap_(context_.schedule),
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

  std::size_t window_bytes() const override { return window_.bytes(); }

  std::size_t parallelism(const Target& target) const override {
    const bool needs_source = slow_rate_ && target.settled && is_large(records_[target.index]) &&
                              !sources_.contains(target.index);
    return needs_source || is_one_answer_enough(target) ? 1 : Query::parallelism(target);
  }

  /// Whether the nearest candidate's answer will settle the lookup. Asking others too pays only if
  /// one of them may answer much sooner, or if a peer has already failed or is overdue.
  bool is_one_answer_enough(const Target& target) const {
    if (target.settled || target.lookup.candidates().empty()) return false;
    const auto& [gap, nearest, state] = target.lookup.candidates().front();
    return (state == Lookup<Id>::State::fresh || state == Lookup<Id>::State::asked) &&
           shared_bits(nearest.id, keys_[target.index]) >= owner_.neighbourhood_depth() &&
           owner_.requests.is_near(nearest.peer);
  }

  Question question_for(const Target& target, const PeerId& peer) const override {
    const bool has_source =
        slow_rate_ && sources_.contains(target.index) && peer != context_.self.peer;
    return {.index = target.index, .form = has_source ? Form::reference : Form::usual};
  }

  /// The source's link may be as slow as ours, which is idle meanwhile.
  Duration patience_with(const Batch& batch) const override {
    const std::chrono::duration<double> our_time(static_cast<double>(batch.bytes) / *slow_rate_);
    return std::chrono::duration_cast<Duration>(our_time / 2) +
           kRoundTripsToFetch * owner_.requests.round_trip_to(batch.peer);
  }

  bool can_do_without_straggler(const Target& target) const override {
    return 2 * outcomes_[target.index].replicas > target.lookup.width();
  }

  Request::Body request_for(const Batch& batch) override {
    if (!batch.settled) return find_for(batch, Find::Want::contacts);
    Put put{purpose_, neighbours_for(batch)};
    put.records.reserve(batch.questions.size());
    for (const Question& question : batch.questions) {
      const Record& record = records_[question.index];
      if (batch.form == Form::reference) {
        put.references.push_back(
            reference_to(record, put.records.size(), sources_.at(question.index)));
      } else if (is_large(record) && !slow_rate_ && !next_lap_.is_set()) {
        plan_lap(batch.peer);
      }
      put.records.push_back(record);
    }
    return put;
  }

  void plan_lap(const PeerId& peer) {
    next_lap_.set(std::max(kRateCheckInterval, 2 * owner_.requests.round_trip_to(peer)),
                  [this] { check_our_link(); });
  }

  void check_our_link() {
    const std::vector<PeerId> peers = busy_peers();
    const auto [rate, fastest] = meter_.lap(peers);
    const double rate_before = std::exchange(last_rate_, rate);
    if (peers.size() < 2) return;
    const bool is_slow = rate >= kLeastBytesPerSecond && rate < RateMeter::kFastBytesPerSecond &&
                         rate < kSlowStartGrowth * rate_before;
    const bool would_help = !fastest.empty() && std::ranges::all_of(peers, [&](const PeerId& peer) {
      return context_.environment.knows_bulk(peer);
    });
    if (!is_slow || !would_help) return plan_lap(peers.front());

    slow_rate_ = rate;
    std::vector<std::size_t> indexes;
    for (const PeerId& peer : peers) {
      if (peer == fastest) continue;
      for (const Question& question : withdraw(peer)) {
        if (Target* target = find(question.index)) target->lookup.withdrawn(peer);
        indexes.push_back(question.index);
      }
    }
    resume(indexes);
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
    if (position == 0) adjust_window(batch, target.lookup.width());
    if (receipt.verdict == Verdict::stored) {
      ++outcome.replicas;
      if (from.peer != context_.self.peer && is_large(records_[target.index])) {
        sources_.try_emplace(target.index, from.peer);
      }
    } else {
      outcome.refusals.push_back({from.peer, std::move(receipt)});
    }
    return true;
  }

  void adjust_window(const Batch& batch, std::size_t width) {
    if (records_.size() == 1 || batch.peer == context_.self.peer || batch.form == Form::reference)
      return;
    const Duration took = context_.environment.now() - batch.sent;
    // The window counts a record once, however many copies of it are sent.
    window_.on_answer(batch.bytes / (slow_rate_ ? 1 : width),
                      took - owner_.requests.round_trip_to(batch.peer));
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
    if (other != answered.end()) repairs_.add(other->peer, records_[target.index], other->peer);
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
    next_lap_.cancel();
    repairs_.send(owner_);
    for (std::size_t i = 0; i < records_.size(); ++i) outcomes_[i].record = std::move(records_[i]);
    done_(std::move(outcomes_));
  }

  std::vector<Record> records_;
  std::vector<WriteOutcome> outcomes_;
  Put::Purpose purpose_;
  /// The records that some holder has refused without comparing them with what it has.
  std::set<std::size_t> unjudged_;
  /// The first other node that took each large record.
  std::map<std::size_t, PeerId> sources_;
  SendWindow window_;
  RateMeter meter_;
  Alarm next_lap_;
  double last_rate_ = 0;
  /// The bytes a second of our own link, once that has been found slow.
  std::optional<double> slow_rate_;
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
