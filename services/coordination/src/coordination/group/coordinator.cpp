#include "coordination/group/coordinator.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

namespace hivekad::coordination::group {

bool Coordinator::note(const Poll& poll, Instant now) {
  const Life life = poll.from.life;
  if (poll.history) learn(*poll.history, now);
  if (history_.left().contains(life) || poll.sequence < sequence_of(life)) return false;
  // It may have promised something to another coordinator meanwhile.
  if (const auto old = attached_.find(life);
      old != attached_.end() && old->second.poll.term != poll.term) {
    detach(life, "lost touch");
  }
  const auto [place, is_new] = attached_.try_emplace(life, Attached{.first_heard = now});
  Attached& member = place->second;
  const bool has_changed =
      is_new || poll.history || member.poll.wish != poll.wish || member.poll.bound != poll.bound;
  member.poll = poll;
  member.poll.history.reset();
  member.heard = now;
  return has_changed || !is_running();
}

void Coordinator::learn(const History& theirs, Instant now) {
  // Otherwise what is left of another group could make us wait for its dead.
  const bool is_certain = is_running() && now < granted_until_;
  if (is_certain && history_.is_outdone_by(theirs)) foreign_.insert(theirs.last().id);
  if (foreign_.contains(theirs.last().id)) return history_.count_on_from(theirs);
  history_.merge(theirs, self_);
}

void Coordinator::detach(Life life, std::string_view how) {
  if (const auto rank = roster_.rank_of(life)) end(fmt::format("rank {} {}", *rank, how));
  attached_.erase(life);
}

void Coordinator::resign(std::string reason) {
  end(std::move(reason));
  attached_.clear();
  waiting_for_.clear();
  ++news_;
}

void Coordinator::end(std::string reason) {
  if (stage_ == Stage::gathering) return;
  if (is_running()) ended_because_ = std::move(reason);
  history_.drop_attempts_of(self_);
  stage_ = Stage::gathering;
  roster_ = {};
  seated_.clear();
  ++news_;
}

void Coordinator::review(Instant now, bool is_unrivalled, std::int64_t id) {
  for (const Life life : history_.left()) detach(life, "left");
  if (stage_ == Stage::proposing) review_proposal(now);
  if (is_running()) review_generation(now);
  std::erase_if(attached_, [&](const auto& it) {
    return !seated_.contains(it.first) && now - it.second.heard > options_.patience / 2;
  });
  if (stage_ == Stage::gathering) gather(now, is_unrivalled, id);
}

void Coordinator::review_proposal(Instant now) {
  std::vector<Life> undecided;
  for (const Seat& seat : roster_.seats) {
    const Poll& poll = attached_.at(seat.contact.life).poll;
    if (poll.wish != seat.value) return end({});
    if (poll.bound != roster_.id) undecided.push_back(seat.contact.life);
  }
  if (undecided.empty()) {
    history_.add_generation(roster_);
    stage_ = Stage::running;
    granted_until_ = std::max(granted_until_, proposed_at_ + options_.patience);
    ++news_;
  } else if (now - proposed_at_ > options_.patience / 2) {
    for (const Life life : undecided) detach(life, "did not accept");
  }
}

void Coordinator::review_generation(Instant now) {
  const Life slowest = std::ranges::min(seated_, {}, [this](Life it) { return confirmed_at(it); });
  const Instant until = std::min(confirmed_at(slowest), now) + options_.patience;
  ended_because_ = fmt::format("rank {} went silent", roster_.rank_of(slowest).value_or(0));
  if (now >= until) return detach(slowest, "went silent");
  for (std::size_t rank = 0; const Seat& seat : roster_.seats) {
    if (attached_.at(seat.contact.life).poll.bound != roster_.id) {
      // A member's lease is a little shorter than ours, so it is the first to notice a silence.
      const bool is_lapsing = until - now < options_.patience / 4;
      return end(is_lapsing ? ended_because_
                            : fmt::format("rank {} asked for the next generation", rank));
    }
    ++rank;
  }
  const std::int64_t room = options_.max_size - roster_.slots();
  for (const auto& [life, member] : attached_) {
    const bool fits = !seated_.contains(life) && member.is_ready() && member.poll.slots <= room;
    if (fits) return end("a newcomer is waiting");
  }
  granted_until_ = std::max(granted_until_, until);
  waiting_for_ = "a place, since the group is full";
}

void Coordinator::gather(Instant now, bool is_unrivalled, std::int64_t id) {
  Roster roster = choose();
  auto missing = obstacle(roster, now);
  if (!missing && !is_unrivalled) missing = "word of the other members";
  waiting_for_ = missing.value_or("the members to accept a proposal");
  if (missing) return;
  roster.id = id;
  roster.number = history_.next_number();
  roster.proposer = self_;
  roster_ = std::move(roster);
  for (const Seat& seat : roster_.seats) seated_.insert(seat.contact.life);
  history_.add_attempt(roster_);
  stage_ = Stage::proposing;
  proposed_at_ = now;
  ++news_;
}

/// Survivors keep their order, and newcomers follow in the order of their coming.
Roster Coordinator::choose() const {
  std::vector<Life> queue;
  for (const Roster* earlier : history_.rosters()) {
    for (const Seat& seat : earlier->seats) queue.push_back(seat.contact.life);
  }
  const auto survivors = std::ssize(queue);
  for (const auto& [life, member] : attached_) queue.push_back(life);
  std::ranges::stable_sort(queue.begin() + survivors, queue.end(), {},
                           [this](Life it) { return attached_.at(it).first_heard; });

  Roster roster;
  Lives taken;
  std::int64_t room = options_.max_size;
  for (const Life life : queue) {
    const auto member = attached_.find(life);
    if (member == attached_.end() || !member->second.is_ready()) continue;
    const Poll& poll = member->second.poll;
    if (poll.slots > room || !taken.insert(life).second) continue;
    room -= poll.slots;
    roster.seats.push_back({poll.from, poll.slots, poll.wish.value_or(Bytes())});
  }
  return roster;
}

std::optional<std::string> Coordinator::obstacle(const Roster& roster, Instant now) const {
  for (std::size_t rank = 0; const Seat& seat : history_.last().seats) {
    const auto member = attached_.find(seat.contact.life);
    if (member != attached_.end() && !member->second.is_ready()) {
      return fmt::format("rank {} of the last generation to join again", rank);
    }
    ++rank;
  }
  const std::int64_t size = roster.slots();
  if (size < options_.min_size) {
    return fmt::format("more members, with {} of at least {}", size, options_.min_size);
  }

  Lives present;
  Instant latest_arrival;
  Instant all_over;
  bool has_witness = false;
  for (const Seat& seat : roster.seats) {
    const Attached& member = attached_.at(seat.contact.life);
    present.insert(seat.contact.life);
    has_witness = has_witness || member.poll.is_witness;
    latest_arrival = std::max(latest_arrival, member.first_heard);
    all_over = std::max(all_over, member.heard + member.poll.hold);
  }
  const bool needs_majority =
      !options_.allow_minority && 2 * options_.min_size <= options_.max_size;
  // Newcomers alone start afresh, or a group that is restarted one by one would never go on.
  const auto turnouts = has_witness ? history_.turnouts(present) : std::vector<History::Turnout>();
  bool is_anybody_missing = false;
  for (const auto& [number, here, members] : turnouts) {
    is_anybody_missing = is_anybody_missing || here < members;
    if (needs_majority && 2 * here <= members) {
      return fmt::format(
          "most members of generation {}, with {} of {}, since the others may be going on without "
          "us",
          number, here, members);
    }
  }
  if (is_anybody_missing && now < all_over)
    return "the last generation to lapse for those who are missing";
  const Duration lull = turnouts.empty() ? options_.gather : poll_period(options_);
  if (size < options_.max_size && now < latest_arrival + lull) return "a moment, for more members";
  return std::nullopt;
}

Answer Coordinator::answer(const Poll& poll, Instant arrival, Instant now) const {
  const Duration rest = std::max(granted_until_ - now, Duration());
  Answer answer{.news = news_,
                .version = history_.version(),
                .clock = now.time_since_epoch(),
                .proposed = stage_ == Stage::proposing ? roster_.id : 0,
                .running = is_running() ? roster_.id : 0,
                .lease = granted_until_ - arrival,
                .hold = stage_ == Stage::gathering ? rest : options_.patience,
                .ended_because = ended_because_,
                .waiting_for = is_running() && seated_.contains(poll.from.life)
                                   ? "the others to join again"
                                   : waiting_for_};
  if (poll.version != answer.version && poll.from.life != self_) answer.history = history_;
  return answer;
}

std::optional<std::int64_t> Coordinator::sequence_of(Life life) const {
  const auto member = attached_.find(life);
  if (member == attached_.end()) return std::nullopt;
  return member->second.poll.sequence;
}

std::vector<Contact> Coordinator::contacts() const {
  std::vector<Contact> all;
  all.reserve(attached_.size());
  for (const auto& [life, member] : attached_) all.push_back(member.poll.from);
  return all;
}

}  // namespace hivekad::coordination::group
