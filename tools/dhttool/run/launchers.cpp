#include "dhttool/run/launchers.hpp"

#include <algorithm>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "common/units.hpp"
#include "dhttool/report.hpp"

namespace hivekad::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long a launcher that was killed still counts as running.
constexpr Duration kRunningTtl = 15s;
/// Should this lapse before the last launcher ends, the seed only stays a little longer.
constexpr Duration kEndedTtl = 24h;
constexpr Duration kCallTimeout = 5s;
constexpr Duration kPollPeriod = 200ms;

struct Entry {
  std::size_t first_rank;
  std::size_t end_rank;
  std::size_t job_size;
  bool is_running;
};

std::optional<std::size_t> parse_ranks(const Value& value) {
  const auto* number = value.get_if<std::int64_t>();
  if (number == nullptr || *number < 0 || std::cmp_greater(*number, kMaxJobSize)) return {};
  return static_cast<std::size_t>(*number);
}

/// Anybody may have written it.
std::optional<Entry> parse_entry(const Value& value) {
  const auto* fields = value.get_if<Tuple>();
  if (fields == nullptr || fields->size() != 4) return std::nullopt;
  const auto first = parse_ranks((*fields)[0]);
  const auto copies = parse_ranks((*fields)[1]);
  const auto size = parse_ranks((*fields)[2]);
  const auto* is_running = (*fields)[3].get_if<bool>();
  if (!first || !copies || !size || is_running == nullptr) return std::nullopt;
  return Entry{*first, *first + *copies, *size, *is_running};
}

std::vector<Entry> others_in(const GetResult& found, const Value& our_subkey) {
  std::vector<Entry> entries;
  if (!found) return entries;
  for (const Item& item : found->items) {
    const auto entry = parse_entry(item.value);
    if (entry && item.subkey != our_subkey) entries.push_back(*entry);
  }
  return entries;
}

}  // namespace

Launchers::Launchers(Node& node, const Job& job, Output& output)
    : node_(node),
      job_(job),
      output_(output),
      key_(Tuple{"hivekad.launchers", job.name}),
      subkey_(node.peer_id().to_string()) {}

Value Launchers::entry(bool is_running) const {
  return Tuple{job_.first_rank, job_.copies, job_.size, is_running};
}

Result<> Launchers::enter() {
  auto lease =
      node_.keep_alive(key_, entry(true), {.ttl = kRunningTtl, .subkey = subkey_, .linger = true});
  if (!lease) return lease.error().within("cannot tell the other launchers of this one");
  lease_ = std::move(*lease);
  warn_of_misfits();
  return {};
}

// No refusal, since the entry may be that of a killed launcher whose place we are taking.
void Launchers::warn_of_misfits() {
  const auto found = node_.get(key_, {.latest = true, .timeout = kCallTimeout});
  for (const Entry& other : others_in(found, subkey_)) {
    if (!other.is_running) continue;
    const std::size_t shared = std::max(other.first_rank, job_.first_rank);
    if (other.job_size != job_.size) {
      output_.notice(fmt::format("warning: another launcher of this job has --size {}, not {}",
                                 other.job_size, job_.size));
      return;
    }
    if (shared < std::min(other.end_rank, job_.first_rank + job_.copies)) {
      output_.notice(fmt::format(
          "warning: another launcher runs rank {} too, or did until just now; check --first-rank",
          shared));
      return;
    }
  }
}

void Launchers::leave() {
  lease_.cancel();
  // If this fails, the lease lapses, which says the same.
  static_cast<void>(node_.store(key_, entry(false),
                                {.ttl = kEndedTtl, .subkey = subkey_, .timeout = kCallTimeout}));
}

void Launchers::wait_for_others(Duration timeout) {
  const auto deadline = Clock::now() + timeout;
  std::vector<bool> was_seen(job_.size);
  const auto mark_seen = [&](std::size_t rank, std::size_t end) {
    for (; rank < std::min(end, job_.size); ++rank) was_seen[rank] = true;
  };
  mark_seen(job_.first_rank, job_.first_rank + job_.copies);
  for (bool is_first_look = true;; is_first_look = false) {
    const auto found = node_.get(key_, {.latest = true, .timeout = kCallTimeout});
    bool any_running = !found && found.error().code == ErrorCode::timed_out;
    for (const Entry& other : others_in(found, subkey_)) {
      mark_seen(other.first_rank, other.end_rank);
      any_running = any_running || other.is_running;
    }
    const auto unseen = std::find(was_seen.begin(), was_seen.end(), false);
    if (!any_running && unseen == was_seen.end()) return;
    if (!any_running && Clock::now() >= deadline) {
      output_.notice(fmt::format("no sign of a launcher for {}, from rank {} on, after {}",
                                 count_of(std::count(unseen, was_seen.end(), false), "rank"),
                                 unseen - was_seen.begin(), format_seconds(to_seconds(timeout))));
      return;
    }
    if (is_first_look) output_.notice("the ranks here are done; staying for the other launchers");
    std::this_thread::sleep_for(kPollPeriod);
  }
}

}  // namespace hivekad::tools
