#include "models/sharing/feeder.hpp"

#include <algorithm>
#include <utility>

#include "models/sharing/messages.hpp"

namespace hivekad::models {
namespace {

/// After this, a slow fetcher still gets its chunk, but no longer keeps the others waiting.
constexpr Duration kLongestTurn = std::chrono::seconds(5);
constexpr std::size_t kSuggestionsForOneOther = 8;

/// What is under way is of no use to the crowd yet, so it has to stay a small part of the model.
std::size_t most_turns(std::size_t chunks) {
  return std::clamp<std::size_t>(chunks / 24, 8, 64);
}

}  // namespace

// Two origins begin with different chunks.
Feeder::Feeder(std::size_t chunks, std::uint64_t random)
    : fresh_(chunks), cursor_(static_cast<ChunkNumber>(random % (chunks + 1))) {
  fresh_.set();
}

void Feeder::on_ready(Fetcher fetcher, std::size_t more) {
  State& state = fetchers_[fetcher];
  state.wanted = std::min(state.wanted + more, kMaxNumbers);
  if (const auto turn = turns_.find(fetcher); turn != turns_.end()) {
    if (turn->second.may_choose || !turn->second.is_used) return;
    turns_.erase(turn);
  }
  if (state.wanted > 0 && !std::exchange(state.is_waiting, true)) waiting_.push_back(fetcher);
}

void Feeder::on_gone(Fetcher fetcher) {
  const auto gone = fetchers_.extract(fetcher);
  if (!gone) return;
  for (const ChunkNumber chunk : gone.mapped().suggested) fresh_.set(chunk);
  turns_.erase(fetcher);
  std::erase(waiting_, fetcher);
  // The next crowd has nothing of what this one was given.
  if (fetchers_.empty()) fresh_.set();
}

std::vector<Feeder::Fetcher> Feeder::start_turns(Instant now) {
  std::erase_if(turns_, [&](const auto& it) {
    return !it.second.may_choose && now - it.second.began > kLongestTurn;
  });
  std::vector<Fetcher> started;
  for (; !waiting_.empty() && turns_.size() < most_turns(fresh_.size()); waiting_.pop_front()) {
    started.push_back(waiting_.front());
    fetchers_.at(waiting_.front()).is_waiting = false;
    turns_[waiting_.front()] = {now};
  }
  return started;
}

std::optional<std::vector<ChunkNumber>> Feeder::suggest(Fetcher fetcher, const Bits& needs) {
  const auto turn = turns_.find(fetcher);
  if (turn == turns_.end() || std::exchange(turn->second.is_used, true)) return std::nullopt;
  State& state = fetchers_.at(fetcher);
  const std::size_t count = waiting_.empty() ? state.wanted : 1;
  std::vector<ChunkNumber> chunks;
  for (Bits useful = fresh_ & needs; chunks.size() < count && useful.any();) {
    cursor_ = next_round(useful, cursor_);
    useful.reset(cursor_);
    fresh_.reset(cursor_);
    state.suggested.insert(cursor_);
    chunks.push_back(cursor_);
  }
  state.wanted -= chunks.size();
  credit_ = std::min(credit_ + chunks.size(), 4 * kSuggestionsForOneOther);
  turn->second.may_choose = chunks.empty();
  return chunks;
}

bool Feeder::admit(Fetcher fetcher, ChunkNumber chunk, bool is_sharer) {
  const auto state = fetchers_.find(fetcher);
  if (state != fetchers_.end() && state->second.suggested.erase(chunk) > 0) return true;
  const auto turn = turns_.find(fetcher);
  const bool may_choose = turn != turns_.end() && turn->second.may_choose;
  const bool is_feeding = !waiting_.empty() && std::ranges::any_of(turns_, [](auto& it) {
    return !it.second.may_choose;
  });
  if (is_sharer && is_feeding && !may_choose) {
    if (credit_ < kSuggestionsForOneOther) return false;
    credit_ -= kSuggestionsForOneOther;
  }
  fresh_.reset(chunk);
  return true;
}

}  // namespace hivekad::models
