#include "dhttool/run/roll.hpp"

#include <algorithm>

#include "dhttool/run/fields.hpp"

namespace hivekad::tools {

using State = RollEntry::State;

Value RollEntry::value() const {
  return List{run,         static_cast<int>(state),
              ranks.first, ranks.count,
              job_size,    List(addresses.begin(), addresses.end()),
              port};
}

std::optional<RollEntry> RollEntry::of(const Item& item) {
  const auto* name = item.subkey.get_if<std::string>();
  const auto peer = PeerId::parse(name == nullptr ? "" : *name);
  const Fields fields(item.value);
  const auto number = [&](std::size_t index) { return fields.count(index).value_or(0); };
  if (!peer || number(1) > static_cast<std::size_t>(State::failed) || number(3) == 0)
    return std::nullopt;
  RollEntry entry{
      *peer,     number(0), static_cast<State>(number(1)),         {number(2), number(3)},
      number(4), {},        static_cast<std::uint16_t>(number(6)), item.expiration};
  const Value addresses = fields.at(5);
  for (const Fields list(addresses); !list.text(entry.addresses.size()).empty();) {
    entry.addresses.push_back(list.text(entry.addresses.size()));
  }
  return entry;
}

std::size_t run_for(const Job& job, const Roll& others, UnixTime recent) {
  if (others.empty()) return 0;
  const std::size_t latest = std::ranges::max(others, {}, &RollEntry::run).run;
  Roll members = others;
  std::erase_if(members, [&](const RollEntry& it) { return it.run != latest; });
  Roll succeeded = members;
  std::erase_if(succeeded, [&](const RollEntry& it) {
    return it.state != State::succeeded || it.job_size != job.size;
  });
  const bool is_repeat =
      job.first_rank ? is_contested({*job.first_rank, job.copies}, succeeded)
                     : !succeeded.empty() &&
                           !ranks_for({.ranks = {0, job.copies}, .job_size = job.size}, members);
  const auto has_just_succeeded = [&](const RollEntry& it) {
    return it.state == State::succeeded && it.job_size == job.size && it.expiration > recent;
  };
  const bool is_open = std::ranges::any_of(members, &RollEntry::is_live) ||
                       std::ranges::all_of(members, has_just_succeeded);
  return is_open && !is_repeat ? latest : latest + 1;
}

std::optional<RankRange> ranks_for(const RollEntry& us, const Roll& others) {
  std::vector<RankRange> taken;
  Roll before_us;
  for (const RollEntry& other : others) {
    if (other.state == State::running || other.state == State::succeeded)
      taken.push_back(other.ranks);
    if (other.state == State::claiming && other.peer < us.peer) before_us.push_back(other);
  }
  std::ranges::sort(before_us, {}, &RollEntry::peer);
  for (const RollEntry& other : before_us) {
    if (const auto first = lowest_free(taken, other.ranks.count, us.job_size))
      taken.push_back({*first, other.ranks.count});
  }
  const auto first = lowest_free(taken, us.ranks.count, us.job_size);
  if (!first) return std::nullopt;
  return RankRange{*first, us.ranks.count};
}

bool is_contested(const RankRange& ranks, const Roll& others) {
  return std::ranges::any_of(others, [&](const RollEntry& other) {
    return other.state != State::failed && other.ranks.overlaps(ranks);
  });
}

}  // namespace hivekad::tools
