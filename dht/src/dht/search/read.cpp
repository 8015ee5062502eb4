#include "dht/search/read.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>

#include "core/errors.hpp"
#include "dht/search/copies.hpp"
#include "dht/search/read_repair.hpp"
#include "dht/search/search.hpp"
#include "dht/search/trace.hpp"

// A read ends on the word of a witness: a node that has been filled. Whatever such a node lacks of
// a key is on nodes that are nearer to the key, or nowhere, so the read has to hear those as well.

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;
using State = Lookup<Id>::State;

/// A holder that pages on past this is lying. The quarter is for the records' framing.
constexpr std::size_t kMaxBytesFromHolder = kLargestKeyBytes + kLargestKeyBytes / 4;
/// Between looks at a key near which no node has been filled yet.
constexpr Duration kFirstWait = 100ms;
constexpr Duration kLongestWait = 1s;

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

class Read : public Search {
 public:
  Read(Searches& owner, std::vector<Id> keys, const ReadPlan& plan, ReadHandler done)
      : Search(owner, std::move(keys), first_width(owner.context.config.replicas, plan)),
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
    Search::on_open(target);
    if (trace_) trace_->note_candidates(target.lookup, 1);
    if (!context_.takes_records()) return;
    // Our own copy may be the only one, as when it was stored before we had peers.
    target.lookup.asked(context_.self.peer);
    ask(target, context_.self.peer, {target.index});
  }

  Request::Body request_for(const Batch& batch) override {
    Request::Body body = find_for(batch, Find::Want::records);
    for (std::size_t i = 0; i < batch.questions.size(); ++i) {
      const std::size_t index = batch.questions[i].index;
      if (!plan_.subkeys.empty()) std::get<Find>(body).queries[i].subkey = plan_.subkeys[index];
      if (is_traced(batch.peer)) trace_->on_question(keys_[index], batch.peer);
    }
    return body;
  }

  bool is_traced(const PeerId& peer) const { return trace_ && peer != context_.self.peer; }

  bool on_answer(Target& target, const Contact& from, const Batch& batch, Reply& reply,
                 std::size_t position) override {
    auto& [records, more] = std::get<FindReply>(reply.body).answers[position].page;
    if (is_traced(from.peer)) trace_->on_answer(target.lookup, from.peer, records.size());
    Reading& reading = readings_[target.index];
    Copies::Copy& copy = reading.copies.of(from);
    const Question& question = batch.questions[position];
    // A holder may be filled between two pages, so the phase at the first is the one that counts.
    if (question.after.empty()) copy = {from, reply.sender.phase};
    reading.is_in_flux = reading.is_in_flux || reply.sender.phase != Phase::filled;
    reading.has_heard_stock_peer = reading.has_heard_stock_peer || reply.sender.boot == 0;

    std::erase_if(records, [&](const Record& record) { return record.key != keys_[target.index]; });
    const bool is_stuck = more && records.empty() && position == 0;
    std::string after = !more ? "" : records.empty() ? question.after : records.back().subkey;
    reading.copies.add_page(copy, std::move(records));
    if (is_stuck || copy.bytes > kMaxBytesFromHolder) {
      copy.error = Error{ErrorCode::malformed, "its pages do not end"};
      target.lookup.failed(from.peer);
      return false;
    }
    if (more) {
      ask(target, batch.peer, {target.index, std::move(after), true});
      return false;
    }
    copy.is_whole = true;
    if (from.peer != context_.self.peer) outcomes_[target.index].local_only = false;
    if (is_fresh_enough(reading, copy)) cut_short(target);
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
    if (!reading.copies.check(owner_.gate, now, allowance_)) return false;
    std::vector<Record> records = reading.copies.merged().records();
    keep_visible(records, now);
    return std::ranges::any_of(records,
                               [&](const Record& record) { return record.ends() >= plan_.enough; });
  }

  bool on_quiet(Target& target, Progress progress) override {
    Reading& reading = readings_[target.index];
    if (!reading.copies.check(owner_.gate, context_.environment.unix_now(), allowance_)) {
      return wait_for_next_slice(target);
    }
    if (plan_.survey) return !has_candidate(target, State::slow);
    if (outcomes_[target.index].local_only && progress == Progress::done &&
        !has_candidate(target, State::fresh) && !has_candidate(target, State::slow)) {
      return true;
    }
    return reading.copies.has_value(context_.environment.unix_now())
               ? conclude_found(target, reading)
               : conclude_absent(target, reading, progress);
  }

  bool conclude_found(Target& target, Reading& reading) {
    if (!reading.copies.do_all_agree() && widen(target, replicas_)) return false;
    // Without a witness this may be an old value, or a part of a dictionary.
    return has_witness(target, reading) || !look_farther(target, reading);
  }

  bool conclude_absent(Target& target, Reading& reading, Progress progress) {
    if (widen(target, wide(replicas_))) return false;
    if (progress != Progress::done &&
        target.lookup.nearest_answered(replicas_).size() < replicas_) {
      return false;
    }
    const bool is_sure = has_witness(target, reading) || has_asked_everybody(target);
    if (!is_sure && look_farther(target, reading)) return false;
    if (is_awaiting_nearer_than_witness(target, reading)) return false;
    if (!is_sure) return wait_for_witness(target, reading);
    if (!reading.is_in_flux || std::exchange(reading.has_looked_again, true)) return true;
    target.lookup.restart();
    stir(target);
    return false;
  }

  bool widen(Target& target, std::size_t width) {
    if (target.lookup.width() >= width) return false;
    target.lookup.widen(width);
    stir(target);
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
    return has_candidate(target, State::asked) || is_awaiting_nearer_than_witness(target, reading);
  }

  static bool has_candidate(const Target& target, State state) {
    return std::ranges::count(target.lookup.candidates(), state, &Lookup<Id>::Candidate::state) !=
           0;
  }

  static bool is_witness(const Reading& reading, const PeerId& peer) {
    const Copies::Copy* copy = reading.copies.find(peer);
    return copy != nullptr && copy->is_witness();
  }

  static bool has_witness(const Target& target, const Reading& reading) {
    std::size_t answered = 0;
    for (const auto& candidate : target.lookup.candidates()) {
      if (candidate.state != State::answered) continue;
      if (is_witness(reading, candidate.contact.peer)) return true;
      if (++answered == target.lookup.width()) break;
    }
    return false;
  }

  static bool has_asked_everybody(const Target& target) {
    return target.lookup.width() == kBucketSize && target.lookup.candidates().size() < kBucketSize;
  }

  static bool is_awaiting_nearer_than_witness(const Target& target, const Reading& reading) {
    for (const auto& candidate : target.lookup.candidates()) {
      if (candidate.state == State::slow) return true;
      if (candidate.state == State::answered && is_witness(reading, candidate.contact.peer)) break;
    }
    return false;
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
      next_look_.set(back_off(++looks_, kFirstWait, kLongestWait),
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
    const bool is_whole = reading.copies.has_whole_records();
    const bool repairs = plan_.subkeys.empty() && !reading.copies.do_all_agree();
    Entry merged = plan_.survey || repairs ? reading.copies.merged() : reading.copies.take_merged();
    merged.drop_expired(now);
    if (is_whole) outcome.records = std::move(merged).records();
    if (!is_visible(outcome.records, now)) {
      outcome.error = why_nothing(outcome, reading, *target);
    } else if (plan_.is_strict && !has_witness(*target, reading)) {
      outcome.error = doubt_about(reading);
    }
    if (plan_.survey) {
      outcome.versions = versions_of(reading, *target);
    } else if (repairs && is_whole) {
      plan_repairs(reading, *target, outcome.records);
    }
  }

  Error why_nothing(ReadOutcome& outcome, const Reading& reading, const Target& target) const {
    const Copies::Copy* failed = nullptr;
    bool has_heard_holder = false;
    const auto& candidates = target.lookup.candidates();
    for (const auto& candidate :
         std::span(candidates).first(std::min(candidates.size(), replicas_))) {
      const Copies::Copy* copy = reading.copies.find(candidate.contact.peer);
      has_heard_holder = has_heard_holder || (copy != nullptr && copy->is_whole);
      if (failed == nullptr && copy != nullptr && copy->error) failed = copy;
    }
    if (auto doubt = doubt_about(reading)) return *doubt;
    if (!outcome.records.empty()) return no_such_record();
    // Stock peers go on naming the dead for a long time, so among them that proves nothing.
    if (!outcome.local_only) {
      return has_heard_holder || reading.has_heard_stock_peer ? no_such_record()
                                                              : could_not_tell(failed);
    }
    const Copies::Copy* own = reading.copies.find(context_.self.peer);
    const bool has_read_own = own != nullptr && own->is_whole;
    if (has_read_own && owner_.is_whole_swarm()) return no_such_record();
    outcome.is_alone = has_read_own;
    return {ErrorCode::unreachable, "no peer could be reached, and there is no local record"};
  }

  /// A holder that broke off was sending records, and one that cannot read the key may have some.
  static std::optional<Error> doubt_about(const Reading& reading) {
    for (const Copies::Copy& copy : reading.copies.all()) {
      if (copy.is_whole || !copy.error) continue;
      if (!copy.pages.empty() || copy.error->code == ErrorCode::refused) {
        return could_not_tell(&copy);
      }
    }
    return std::nullopt;
  }

  static Error could_not_tell(const Copies::Copy* failed) {
    const Error error{ErrorCode::unreachable, "could not tell whether the key is there"};
    if (failed == nullptr) return fail(error.code, "{}: its holders do not answer", error.message);
    return fail(error.code, "{}: {}: {}", error.message, failed->holder.peer.to_string(),
                failed->error->message);
  }

  static std::vector<ReadOutcome::Version> versions_of(const Reading& reading,
                                                       const Target& target) {
    std::vector<ReadOutcome::Version> versions;
    std::size_t live = 0;
    for (const auto& candidate : target.lookup.candidates()) {
      const Copies::Copy* copy = reading.copies.find(candidate.contact.peer);
      if (copy != nullptr && copy->error) versions.push_back({copy->holder, *copy->error});
      if (copy == nullptr || !copy->is_whole) continue;
      versions.push_back({copy->holder, copy->records()});
      if (++live == target.lookup.width()) break;
    }
    return versions;
  }

  void plan_repairs(const Reading& reading, const Target& target,
                    const std::vector<Record>& latest) {
    std::size_t holders = 0;
    for (const auto& candidate : target.lookup.candidates()) {
      if (candidate.state == State::failed) continue;
      if (holders++ == replicas_) break;
      const Copies::Copy* copy = reading.copies.find(candidate.contact.peer);
      if (copy != nullptr && copy->is_whole)
        repair_.add(copy->holder.peer, copy->records(), latest);
    }
  }

  void on_end() override {
    if (trace_) trace_->on_end();
    repair_.send(owner_);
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
  ReadRepair repair_;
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
