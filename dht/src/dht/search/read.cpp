#include "dht/search/read.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <unordered_map>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/search/copies.hpp"
#include "dht/search/evidence.hpp"
#include "dht/search/gather.hpp"
#include "dht/search/repairs.hpp"
#include "dht/search/trace.hpp"

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;
using State = Lookup<Id>::State;

/// Between looks at a key near which no node has been filled yet.
constexpr Duration kFirstWait = 100ms;
constexpr Duration kLongestWait = 1s;

/// From this distance on, a second round trip costs more than a few more requests.
constexpr Duration kFar = 5ms;
constexpr std::size_t kMostKeysToAskAhead = 16;

/// One key's state while it is open.
struct Reading {
  Copies copies;
  /// Holders were filling, leaving or failing, so a record may have moved between two answers.
  bool is_in_flux = false;
  bool has_looked_again = false;
  bool has_asked_afar = false;
  bool is_waiting_for_witness = false;
  bool has_heard_stock_peer = false;
};

class Read : public Gather {
 public:
  Read(Queries& owner, std::vector<Id> keys, const ReadPlan& plan, ReadHandler done)
      : Gather(owner, std::move(keys), first_width(owner.context.config.replicas, plan)),
        plan_(plan),
        replicas_(context_.config.replicas),
        next_slice_(context_.schedule),
        next_look_(context_.schedule),
        outcomes_(keys_.size()),
        done_(std::move(done)) {
    if (plan.trace) trace_.emplace(context_.environment, plan.trace);
  }

 private:
  /// A store is acknowledged once most of the nearest have answered, so two majorities meet.
  static std::size_t first_width(std::size_t replicas, const ReadPlan& plan) {
    if (plan.survey) return wide(replicas);
    return plan.enough == kNever ? replicas / 2 + 1 : replicas;
  }

  /// Takes in the nodes that stood in for holders which a writer could not reach.
  static std::size_t wide(std::size_t replicas) { return std::min(2 * replicas, kBucketSize); }

  void on_open(Target& target) override {
    Query::on_open(target);
    if (!plan_.slices.empty()) readings_[target.index].copies.slice = plan_.slices[target.index];
    if (trace_) trace_->note_candidates(target.lookup, 1);
    plan_ahead(target, true);
    if (!context_.takes_records()) return;
    // Our own copy may be the only one, as when it was stored before we had peers.
    target.lookup.asked(context_.self.peer);
    ask(target, context_.self.peer, {target.index});
  }

  /// It takes a wide lookup to show that a key is absent. Far from the holders, that is asked along
  /// with the narrow one for as long as the key may be absent.
  void plan_ahead(Target& target, bool may_be_absent) const {
    if (keys_.size() > kMostKeysToAskAhead) return;
    const auto nearest = std::ranges::find_if(
        target.lookup.candidates(),
        [&](const auto& candidate) { return candidate.contact.peer != context_.self.peer; });
    const bool pays =
        may_be_absent && nearest != target.lookup.candidates().end() &&
        owner_.requests.round_trip_to(nearest->contact.peer) >= kFar &&
        shared_bits(nearest->contact.id, keys_[target.index]) >= owner_.contacts.table().depth();
    target.lookup.ask_ahead(pays ? wide(replicas_) : 0);
  }

  Request::Body request_for(const Batch& batch) override {
    Find find = find_records_for(batch);
    for (std::size_t i = 0; i < batch.questions.size(); ++i) {
      const std::size_t index = batch.questions[i].index;
      if (!plan_.slices.empty()) find.keys[i].slice = plan_.slices[index];
      if (is_traced(batch.peer)) trace_->on_question(keys_[index], batch.peer);
    }
    return find;
  }

  Copies& copies_of(const Target& target) override { return readings_[target.index].copies; }

  bool is_traced(const PeerId& peer) const { return trace_ && peer != context_.self.peer; }

  bool on_answer(Target& target, const Contact& from, const Batch& batch, Reply& reply,
                 std::size_t position) override {
    if (is_traced(from.peer)) {
      const FindReply::Answer& answer = std::get<FindReply>(reply.body).answers[position];
      trace_->on_answer(target.lookup, from.peer,
                        answer.withheld_bytes > 0 ? 1 : answer.page.records.size());
    }
    Reading& reading = readings_[target.index];
    reading.is_in_flux = reading.is_in_flux || reply.sender.phase != Phase::filled;
    reading.has_heard_stock_peer = reading.has_heard_stock_peer || reply.sender.boot == 0;
    const bool is_done = take_answer(target, from, batch, reply, position);
    plan_ahead(target, reading.copies.are_empty());
    if (!is_done) return false;
    if (from.peer != context_.self.peer) outcomes_[target.index].local_only = false;
    if (is_fresh_enough(reading, reading.copies.of(from))) cut_short(target);
    return true;
  }

  void on_failure(Target& target, const Batch& batch, const Error& error) override {
    if (is_traced(batch.peer)) trace_->on_failure(keys_[target.index], batch.peer, error);
    Reading& reading = readings_[target.index];
    reading.is_in_flux = true;
    for (const auto& candidate : target.lookup.candidates()) {
      if (candidate.contact.peer == batch.peer) reading.copies.of(candidate.contact).error = error;
    }
  }

  bool is_fresh_enough(Reading& reading, const Copies::Copy& copy) {
    if (!std::isfinite(plan_.enough) || !copy.is_witness() || copy.pages.empty()) return false;
    const UnixTime now = context_.environment.unix_now();
    if (!reading.copies.check(owner_.filter, now, allowance_)) return false;
    std::vector<Record> records = reading.copies.merged().records();
    keep_visible(records, now);
    const bool may_be_plain = reading.copies.slice.is_from_first() && reading.copies.end().empty();
    return std::ranges::any_of(records, [&](const Record& record) {
      return record.ends() >= plan_.enough && (may_be_plain || !record.is_plain());
    });
  }

  bool on_exhausted(Target& target, Progress progress) override {
    Reading& reading = readings_[target.index];
    if (fetch_outstanding(target)) return false;
    if (!reading.copies.check(owner_.filter, context_.environment.unix_now(), allowance_)) {
      return wait_for_next_slice(target);
    }
    const Evidence evidence{target.lookup, reading.copies};
    if (plan_.survey) return !evidence.has_candidate(State::slow);
    if (outcomes_[target.index].local_only && progress == Progress::done &&
        !evidence.has_candidate(State::fresh) && !evidence.has_candidate(State::slow)) {
      return true;
    }
    return reading.copies.has_value(context_.environment.unix_now())
               ? conclude_found(target, reading)
               : conclude_absent(target, reading, progress);
  }

  bool conclude_found(Target& target, Reading& reading) {
    const Evidence evidence{target.lookup, reading.copies};
    if (!evidence.do_holders_agree(replicas_) && widen(target, replicas_)) return false;
    // Without a witness this may be an old value, or a part of a dictionary.
    return evidence.has_witness() || !look_farther(target, reading);
  }

  bool conclude_absent(Target& target, Reading& reading, Progress progress) {
    if (widen(target, wide(replicas_))) return false;
    if (progress != Progress::done &&
        target.lookup.nearest_answered(replicas_).size() < replicas_) {
      return false;
    }
    const Evidence evidence{target.lookup, reading.copies};
    const bool is_sure = evidence.has_witness() || evidence.has_asked_everybody();
    if (!is_sure && look_farther(target, reading)) return false;
    if (evidence.awaits_peer_nearer_than_witness()) return false;
    if (!is_sure) return wait_for_witness(target, reading);
    if (!reading.is_in_flux || std::exchange(reading.has_looked_again, true)) return true;
    target.lookup.restart();
    wake(target);
    return false;
  }

  bool widen(Target& target, std::size_t width) {
    if (target.lookup.width() >= width) return false;
    target.lookup.widen(width);
    wake(target);
    return true;
  }

  /// Returns whether there are more answers to wait for. Peers name a bucket's worth of nodes at
  /// most. Beyond those, the filled ones that we know are the likeliest to have held the key.
  bool look_farther(Target& target, Reading& reading) {
    if (widen(target, wide(replicas_)) || widen(target, kBucketSize)) return true;
    if (!std::exchange(reading.has_asked_afar, true)) {
      const Id& key = keys_[target.index];
      for (const Contact& contact :
           owner_.contacts.nearest(key, replicas_, Contacts::Kind::filled)) {
        target.lookup.offer(contact);
        if (target.lookup.asked(contact.peer)) ask(target, contact.peer, {target.index});
      }
    }
    const Evidence evidence{target.lookup, reading.copies};
    return evidence.has_candidate(State::asked) || evidence.awaits_peer_nearer_than_witness();
  }

  bool wait_for_next_slice(Target& target) {
    target.is_paused = true;
    unchecked_.push_back(target.index);
    next_slice_.set({}, [this] {
      allowance_ = kSignaturesInSlice;
      resume(std::exchange(unchecked_, {}));
    });
    return false;
  }

  bool wait_for_witness(Target& target, Reading& reading) {
    reading.is_waiting_for_witness = true;
    reading.has_asked_afar = false;
    target.is_paused = true;
    target.questions = 0;
    target.lookup.restart();
    unwitnessed_.push_back(target.index);
    if (!next_look_.is_set()) {
      next_look_.set(context_.back_off(++looks_, kFirstWait, kLongestWait),
                     [this] { resume(std::exchange(unwitnessed_, {})); });
    }
    return false;
  }

  void on_close(std::size_t index, Target* target, const Error* error) override {
    ReadOutcome& outcome = outcomes_[index];
    Reading reading = std::move(readings_[index]);
    readings_.erase(index);
    if (error != nullptr) {
      outcome.error = *error;
      if (reading.is_waiting_for_witness && error->code == ErrorCode::timed_out) {
        outcome.error->message += ", while the nodes near the key were still being filled";
      }
      return;
    }
    const UnixTime now = outcome.time = context_.environment.unix_now();
    const Evidence evidence{target->lookup, reading.copies};
    const bool is_whole = reading.copies.has_whole_records();
    const bool repairs = plan_.repairs && !evidence.do_holders_agree(replicas_);
    Entry merged = plan_.survey || repairs ? reading.copies.merged() : reading.copies.take_merged();
    merged.drop_expired(now);
    if (is_whole) outcome.records = std::move(merged).records();
    outcome.end = reading.copies.end();
    if (!outcome.end.empty()) cut_after(outcome.records, outcome.end);
    if (outcome.end.empty() && !reading.copies.slice.shows_any(outcome.records, now)) {
      outcome.error = why_nothing(outcome, reading, *target);
    } else if (plan_.is_strict && !evidence.has_witness()) {
      outcome.error = evidence.doubt();
    }
    if (plan_.survey) {
      outcome.versions = evidence.versions();
    } else if (repairs && is_whole) {
      plan_repairs(reading, *target, outcome.records);
    }
  }

  Error why_nothing(ReadOutcome& outcome, const Reading& reading, const Target& target) const {
    const Evidence evidence{target.lookup, reading.copies};
    if (auto doubt = evidence.doubt()) return *doubt;
    // A floor alone says nothing about the subkeys that outlast it.
    const bool has_removal = !outcome.records.empty() && (reading.copies.slice.is_from_first() ||
                                                          !outcome.records.back().is_plain());
    if (has_removal) return no_such_record();
    // Stock peers go on naming the dead for a long time, so among them that proves nothing.
    if (!outcome.local_only) {
      return reading.has_heard_stock_peer ? no_such_record() : evidence.absence(replicas_);
    }
    const Copies::Copy* own = reading.copies.find(context_.self.peer);
    const bool has_read_own = own != nullptr && own->is_whole;
    if (has_read_own && owner_.is_whole_swarm()) return no_such_record();
    outcome.is_alone = has_read_own;
    return {ErrorCode::unreachable, "no peer could be reached, and there is no local record"};
  }

  void plan_repairs(const Reading& reading, const Target& target,
                    const std::vector<Record>& latest) {
    const auto& all = reading.copies.all();
    const auto source = std::ranges::find_if(
        all, [&](const Copies::Copy& copy) { return copy.is_whole && copy.records() == latest; });
    std::size_t holders = 0;
    for (const auto& candidate : target.lookup.candidates()) {
      if (candidate.state == State::failed) continue;
      if (holders++ == replicas_) break;
      const Copies::Copy* copy = reading.copies.find(candidate.contact.peer);
      if (copy != nullptr && copy->is_whole)
        repairs_.add_missing(copy->holder.peer, copy->records(), latest,
                             source != all.end() ? source->holder.peer : PeerId());
    }
  }

  void on_end() override {
    stop_fetching();
    if (trace_) trace_->on_end();
    repairs_.send(owner_);
    done_(std::move(outcomes_));
  }

  const ReadPlan plan_;
  const std::size_t replicas_;
  std::optional<Trace> trace_;
  std::unordered_map<std::size_t, Reading> readings_;
  /// How many more signatures may be checked before others get a turn, and the keys that wait.
  std::size_t allowance_ = kSignaturesInSlice;
  std::vector<std::size_t> unchecked_;
  Alarm next_slice_;
  std::vector<std::size_t> unwitnessed_;
  unsigned looks_ = 0;
  Alarm next_look_;
  Repairs repairs_;
  std::vector<ReadOutcome> outcomes_;
  ReadHandler done_;
};

}  // namespace

void read(Queries& queries, std::vector<Id> keys, const ReadPlan& plan, Duration timeout,
          ReadHandler done) {
  queries.launch_when_released(
      std::make_shared<Read>(queries, std::move(keys), plan, std::move(done)), timeout, plan.stop);
}

}  // namespace hivekad::dht
