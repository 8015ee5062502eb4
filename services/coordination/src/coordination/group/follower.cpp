#include "coordination/group/follower.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::coordination::group {
namespace {

constexpr std::size_t kLongestNote = 300;

}  // namespace

Follower::Follower(Contact self, const GroupOptions& options, History& history)
    : self_(std::move(self)),
      options_(options),
      history_(history),
      poll_{.from = self_, .rules = rules_of(options), .slots = options.slots} {
  follow(self_, {}, {});
}

void Follower::follow(Contact coordinator, std::string_view reason, Instant now) {
  end(reason);
  heard_ = now;
  coordinator_ = std::move(coordinator);
  is_coordinator_running_ = false;
  earlier_hold_until_ = std::max(earlier_hold_until_, std::exchange(hold_until_, {}));
  ++poll_.term;
  poll_.news = poll_.version = shared_version_ = -1;
  poll_.clock = {};
  waiting_for_ = "word of the other members";
}

bool Follower::wish(Bytes value) {
  if (wish_ == value) return false;
  end("this member asked for the next generation");
  wish_ = std::move(value);
  return true;
}

Generation Follower::take() {
  wish_.reset();
  ended_because_.clear();
  taken_.clear();
  Generation generation{fmt::format("{:016x}", roster_.id),
                        static_cast<std::uint64_t>(roster_.number),
                        static_cast<std::int64_t>(roster_.rank_of(self_.life).value_or(0))};
  for (const auto& [contact, slots, packed] : roster_.seats) {
    taken_.push_back(contact);
    auto value = Value::from_msgpack(packed.str());
    generation.members.push_back(
        {contact.peer, contact.addresses, slots, value ? std::move(*value) : Value()});
  }
  return generation;
}

void Follower::end(std::string_view reason) {
  if (taken_until() != Instant()) ended_because_ = printable(reason, kLongestNote);
  roster_ = {};
  lease_end_ = {};
}

std::optional<Instant> Follower::lease_end() const {
  return lease_end_ == Instant() ? std::nullopt : std::optional(lease_end_);
}

Poll Follower::next_poll(Instant now) {
  ++poll_.sequence;
  Poll poll = poll_;
  poll.wish = wish_;
  poll.bound = roster_.id;
  poll.hold = std::max({hold_until_, earlier_hold_until_, now}) - now;
  polled_version_ = history_.version();
  if (!follows_itself() && shared_version_ != polled_version_) poll.history = history_;
  return poll;
}

void Follower::hear(const Answer& answer, Instant sent, Instant now) {
  learn(answer);
  heard_ = now;
  hold_until_ = now + std::min(answer.hold, options_.patience);
  is_coordinator_running_ = answer.running != 0;
  if (!answer.waiting_for.empty()) waiting_for_ = printable(answer.waiting_for, kLongestNote);

  if (roster_.id != 0 && roster_.id == answer.running) {
    // From before the coordinator looked at its clock, so that ours ends first.
    const Instant until = sent + std::min(answer.lease, options_.patience);
    const bool has_lapsed = lease_end() && !is_running(now);
    lease_end_ = std::max(lease_end_, until);
    why_it_would_lapse_ = answer.ended_because;
    if (has_lapsed || !is_running(now)) end(why_it_would_lapse_);
  } else if (roster_.id != answer.proposed) {
    end(answer.ended_because);
    consider(answer.proposed);
  }
}

bool Follower::hear_nothing(Instant now) {
  if (is_running(now)) return false;
  if (!follows_itself() && now - heard_ > options_.patience / 2) return true;
  if (lease_end()) end(why_it_would_lapse_);
  return false;
}

void Follower::learn(const Answer& answer) {
  poll_.news = answer.news;
  poll_.version = answer.version;
  poll_.clock = answer.clock;
  const bool has_told_all = polled_version_ == history_.version();
  poll_.is_witness = poll_.is_witness || answer.running != 0 || answer.proposed != 0;
  if (answer.history && answer.running != 0 && answer.history->is_outdone_by(history_)) {
    history_.replace_with(*answer.history);
  } else if (answer.history) {
    history_.drop_attempts_of(coordinator_.life);
    history_.merge(*answer.history, self_.life);
  }
  if (has_told_all) shared_version_ = history_.version();
}

void Follower::consider(std::int64_t proposal) {
  // Being in our history is what makes it a promise: our next coordinator will hear of it.
  const auto attempt = history_.attempts().find(proposal);
  if (attempt == history_.attempts().end()) return;
  const Roster& roster = attempt->second;
  const auto rank = roster.rank_of(self_.life);
  if (rank && roster.seats[*rank].value == wish_) roster_ = roster;
}

}  // namespace hivekad::coordination::group
