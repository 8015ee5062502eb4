#include "coordination/group/history.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace hivekad::coordination::group {

std::optional<std::size_t> Roster::rank_of(Life life) const {
  const auto seat = std::ranges::find(seats, life, [](const Seat& it) { return it.contact.life; });
  if (seat == seats.end()) return std::nullopt;
  return seat - seats.begin();
}

std::int64_t Roster::slots() const {
  std::int64_t total = 0;
  for (const Seat& seat : seats) total += seat.slots;
  return total;
}

History::History(Roster last, std::vector<Roster> attempts, Lives left, std::int64_t highest)
    : last_(std::move(last)), left_(std::move(left)), highest_(highest) {
  for (Roster& attempt : attempts) attempts_[attempt.id] = std::move(attempt);
}

void History::merge(const History& other, Life self) {
  const std::size_t leavers = left_.size();
  count_on_from(other);
  add_generation(other.last_);
  for (const auto& [id, attempt] : other.attempts_) {
    if (attempt.proposer != self) add_attempt(attempt);
  }
  left_.insert(other.left_.begin(), other.left_.end());
  prune();
  if (left_.size() != leavers) ++version_;
}

bool History::is_outdone_by(const History& other) const {
  return other.last_.id != last_.id && other.last_.number >= last_.number;
}

void History::count_on_from(const History& other) {
  if (other.highest_ <= highest_) return;
  highest_ = other.highest_;
  ++version_;
}

void History::replace_with(const History& other) {
  count_on_from(other);
  last_ = other.last_;
  attempts_ = other.attempts_;
  left_ = other.left_;
  ++version_;
}

void History::add_attempt(const Roster& proposal) {
  if (proposal.number > last_.number && attempts_.emplace(proposal.id, proposal).second) ++version_;
}

void History::drop_attempts_of(Life proposer) {
  const auto is_theirs = [proposer](const auto& it) { return it.second.proposer == proposer; };
  if (std::erase_if(attempts_, is_theirs) != 0) ++version_;
}

void History::add_generation(const Roster& generation) {
  if (std::tie(generation.number, generation.id) <= std::tie(last_.number, last_.id)) return;
  last_ = generation;
  highest_ = std::max(highest_, generation.number);
  prune();
  ++version_;
}

void History::add_leaver(Life life) {
  if (left_.insert(life).second) ++version_;
}

void History::prune() {
  std::erase_if(attempts_, [this](const auto& it) { return it.second.number <= last_.number; });
  if (left_.empty()) return;
  Lives relevant;
  for (const Roster* roster : rosters()) {
    relevant.insert(roster->proposer);
    for (const Seat& seat : roster->seats) relevant.insert(seat.contact.life);
  }
  std::erase_if(left_, [&](Life life) { return !relevant.contains(life); });
}

std::int64_t History::next_number() const {
  return std::max(std::ranges::max(rosters(), {}, &Roster::number)->number, highest_) + 1;
}

std::vector<const Roster*> History::rosters() const {
  std::vector<const Roster*> all{&last_};
  for (const auto& [id, attempt] : attempts_) all.push_back(&attempt);
  return all;
}

std::vector<History::Turnout> History::turnouts(const Lives& present) const {
  std::vector<Turnout> all;
  for (const Roster* roster : rosters()) {
    // Had the attempt succeeded, its proposer would have told us.
    const bool has_told = present.contains(roster->proposer) || left_.contains(roster->proposer);
    if (roster != &last_ && has_told) continue;
    Turnout turnout{roster->number};
    for (const Seat& seat : roster->seats) {
      if (left_.contains(seat.contact.life)) continue;
      ++turnout.members;
      turnout.present += present.count(seat.contact.life);
    }
    if (turnout.members != 0) all.push_back(turnout);
  }
  return all;
}

}  // namespace hivekad::coordination::group
