#include "dht/upkeep/liveness_checker.hpp"

#include <vector>

#include "dht/upkeep/clock_check.hpp"

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

constexpr Duration kProbeInterval = 2s;
/// Nodes that hold the same keys as we do are pinged often, since repair starts only once a death
/// is noticed.
constexpr Duration kQuietCoHolder = 5s;
/// Handshakes at the usual pace would use up the cores of a process with a thousand nodes.
constexpr Duration kQuietCoHolderIfCostly = 40s;
constexpr Duration kQuietContact = 3min;
/// For one round. Each may cost a handshake.
constexpr std::size_t kMaxContactProbes = 8;
constexpr std::size_t kMaxRetryProbes = 4;
constexpr Duration kBetweenClockWarnings = 10min;

}  // namespace

void LivenessChecker::probe(const PeerId& peer) {
  if (!under_way_.insert(peer).second) return;
  const UnixTime sent = context_.environment.unix_now();
  const auto on_pong = [this, peer, sent](Result<Reply> reply) {
    under_way_.erase(peer);
    const Instant now = context_.environment.now();
    if (!reply || now < next_clock_warning_) return;
    const auto clock =
        check_clock(peer, std::get<Pong>(reply->body), sent, context_.environment.unix_now());
    if (clock) return;
    context_.config.log(LogLevel::warning, "{}", clock.error().message);
    next_clock_warning_ = now + kBetweenClockWarnings;
  };
  requests_.send(peer, Ping{}, {on_pong});
}

void LivenessChecker::round() {
  next_round_.set(context_.jittered(kProbeInterval), [this] { round(); });
  const Contacts::Table& table = contacts_.table();
  const Instant now = context_.environment.now();
  const std::size_t replicas = context_.config.replicas;
  const bool has_records = context_.holds_records && context_.store.usage().records > 0;
  const Duration quiet_co_holder =
      context_.environment.is_short_of_connections() ? kQuietCoHolderIfCostly : kQuietCoHolder;

  std::vector<PeerId> due = contacts_.due_for_retry(kMaxRetryProbes);
  std::size_t allowance = kMaxContactProbes;
  std::size_t nearer = 1;
  for (std::size_t bucket = table.bucket_count(); bucket-- > 0;) {
    const auto& members = table.members(bucket);
    // Keys spill over from one side of the tree to the other if their own has too few nodes.
    const bool co_holders = has_records && (nearer < replicas || members.size() < replicas) &&
                            bucket + 1 >= table.depth();
    for (const auto& [contact, notes] : members) {
      const Duration quiet = now - notes.last_heard;
      if (co_holders && quiet >= quiet_co_holder) {
        due.push_back(contact.peer);
      } else if (quiet >= kQuietContact && allowance > 0) {
        due.push_back(contact.peer);
        --allowance;
      }
    }
    nearer += members.size();
  }
  for (const PeerId& peer : due) probe(peer);
}

}  // namespace hivekad::dht
