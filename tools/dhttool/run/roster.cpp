#include "dhttool/run/roster.hpp"

#include <algorithm>
#include <optional>
#include <thread>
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
  std::int64_t first_rank;
  std::int64_t copies;
  bool is_running;
};

/// Anybody may have written it.
std::optional<Entry> parse_entry(const Value& value, std::size_t job_size) {
  const auto* fields = value.get_if<Tuple>();
  if (fields == nullptr || fields->size() != 3) return std::nullopt;
  const auto* first = (*fields)[0].get_if<std::int64_t>();
  const auto* copies = (*fields)[1].get_if<std::int64_t>();
  const auto* is_running = (*fields)[2].get_if<bool>();
  if (first == nullptr || copies == nullptr || is_running == nullptr) return std::nullopt;
  const auto size = static_cast<std::int64_t>(job_size);
  if (*first < 0 || *first >= size || *copies < 1) return std::nullopt;
  return Entry{*first, std::min(*copies, size - *first), *is_running};
}

}  // namespace

Roster::Roster(Node& node, const Job& job, Output& output)
    : node_(node),
      job_(job),
      output_(output),
      key_(Tuple{"hivekad.launchers", job.name}),
      subkey_(node.peer_id().to_string()) {}

Value Roster::entry(bool is_running) const {
  return Tuple{job_.first_rank, job_.copies, is_running};
}

Result<> Roster::enter() {
  auto lease = node_.keep_alive(key_, entry(true), {.ttl = kRunningTtl, .subkey = subkey_});
  if (!lease) return lease.error().within("cannot tell the other launchers of this one");
  lease_ = std::move(*lease);
  return {};
}

void Roster::leave() {
  lease_.cancel();
  // If this fails, the lease lapses, which says the same.
  static_cast<void>(node_.store(key_, entry(false),
                                {.ttl = kEndedTtl, .subkey = subkey_, .timeout = kCallTimeout}));
}

void Roster::wait_for_others(Duration patience) {
  const auto deadline = Clock::now() + patience;
  std::vector<bool> was_seen(job_.size);
  for (bool is_first_look = true;; is_first_look = false) {
    const auto found = node_.get(key_, {.latest = true, .timeout = kCallTimeout});
    bool any_running = !found && found.error().code == ErrorCode::timed_out;
    for (const Item& item : found ? found->items : std::vector<Item>()) {
      const auto other = parse_entry(item.value, job_.size);
      if (!other) continue;
      std::fill_n(was_seen.begin() + other->first_rank, other->copies, true);
      any_running = any_running || (other->is_running && item.subkey != subkey_);
    }
    const auto unseen = std::find(was_seen.begin(), was_seen.end(), false);
    if (!any_running && unseen == was_seen.end()) return;
    if (!any_running && Clock::now() >= deadline) {
      output_.notice(fmt::format("no sign of a launcher for {}, from rank {} on, after {}",
                                 count_of(std::count(unseen, was_seen.end(), false), "rank"),
                                 unseen - was_seen.begin(), format_seconds(to_seconds(patience))));
      return;
    }
    if (is_first_look) output_.notice("the ranks here are done; staying for the other launchers");
    std::this_thread::sleep_for(kPollPeriod);
  }
}

}  // namespace hivekad::tools
