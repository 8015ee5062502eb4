#include "dht/search/compare.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "dht/search/query.hpp"
#include "dht/wire/records.hpp"

namespace hivekad::dht {
namespace {

constexpr Duration kCompareTimeout = std::chrono::seconds(30);

class Compare : public Query {
 public:
  using Handler = std::function<void(std::vector<Comparison>)>;

  Compare(Queries& owner, std::vector<Id> keys, Handler done)
      : Query(owner, std::move(keys), owner.context.config.replicas),
        ours_(keys_.size()),
        answers_(keys_.size()),
        outcomes_(keys_.size()),
        done_(std::move(done)) {}

 private:
  /// Digests our own copies, a batch's worth at a time.
  bool prepare() override {
    for (std::size_t bytes = 0; digested_ < keys_.size() && bytes < kBatchBytes;) {
      const auto page = owner_.store.read(keys_[digested_],
                                          {after_, kBatchBytes, kBatchBytes / kRecordFramingBytes});
      if (page) {
        bytes += size_of(page->records);
        ours_[digested_] += digest_of(page->records);
        outcomes_[digested_].records += page->records.size();
      } else {
        outcomes_[digested_].error = page.error();
      }
      after_ = page && page->more ? page->records.back().subkey : "";
      if (after_.empty()) ++digested_;
    }
    return digested_ == keys_.size();
  }

  void on_open(Target& target) override {
    const Comparison& outcome = outcomes_[target.index];
    if (outcome.records == 0 || outcome.error) return cut_short(target);
    Query::on_open(target);
    if (context_.takes_records()) target.lookup.answered(context_.self);
  }

  Request::Body request_for(const Batch& batch) override {
    return find_for(batch, Find::Want::digest);
  }

  bool on_answer(Target& target, const Contact& from, const Batch& batch, Reply& reply,
                 std::size_t position) override {
    const FindReply::Answer& answer = std::get<FindReply>(reply.body).answers[position];
    const Page& page = answer.page;
    const auto earlier = partial_sums_.extract({target.index, from.peer});
    const std::uint64_t sum = answer.digest + (earlier ? earlier.mapped() : 0);
    const bool is_stuck = page.records.empty() && position == 0;
    if (page.more && !is_stuck) {
      partial_sums_[{target.index, from.peer}] = sum;
      const std::string& after =
          page.records.empty() ? batch.questions[position].after : page.records.back().subkey;
      ask(target, batch.peer, {target.index, after, true});
      return false;
    }
    answers_[target.index].push_back(
        {from.peer, sum == ours_[target.index], reply.sender.phase == Phase::filled});
    return true;
  }

  /// Nobody is waiting for this, so it can afford to learn whether a slow holder is dead.
  bool on_exhausted(Target& target, Progress /*progress*/) override {
    std::size_t holders = 0;
    for (const auto& candidate : target.lookup.candidates()) {
      if (candidate.state == Lookup<Id>::State::slow) return false;
      if (candidate.state == Lookup<Id>::State::answered && ++holders == target.lookup.width())
        break;
    }
    return true;
  }

  void on_close(std::size_t index, Target* target, const Error* error) override {
    Comparison& outcome = outcomes_[index];
    if (error != nullptr) {
      outcome.error = *error;
      return;
    }
    for (const Contact& holder : target->lookup.nearest_answered(target->lookup.width())) {
      const auto answer =
          std::ranges::find(answers_[index], holder.peer, &Comparison::Holder::peer);
      if (answer != answers_[index].end()) outcome.holders.push_back(*answer);
      outcome.is_ours = outcome.is_ours || holder.peer == context_.self.peer;
    }
  }

  void on_end() override { done_(std::move(outcomes_)); }

  std::vector<std::uint64_t> ours_;
  /// How far prepare() has got: whole keys, and the last subkey of the next.
  std::size_t digested_ = 0;
  std::string after_;
  std::vector<std::vector<Comparison::Holder>> answers_;
  std::map<std::pair<std::size_t, PeerId>, std::uint64_t> partial_sums_;
  std::vector<Comparison> outcomes_;
  Handler done_;
};

}  // namespace

void compare(Queries& queries, std::vector<Id> keys,
             std::function<void(std::vector<Comparison>)> done) {
  queries.launch(std::make_shared<Compare>(queries, std::move(keys), std::move(done)),
                 kCompareTimeout);
}

}  // namespace hivekad::dht
