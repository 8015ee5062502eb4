#include "dhttool/run/launchers.hpp"

#include <algorithm>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include <hivekad/address.hpp>
#include <hivekad/errors.hpp>

#include "common/units.hpp"
#include "dhttool/report.hpp"

namespace hivekad::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using State = RollEntry::State;

/// How long a launcher that was killed still counts as running.
constexpr Duration kRunningTtl = 15s;
/// Should this lapse before the last launcher ends, the seed only stays a little longer.
constexpr Duration kEndedTtl = 24h;
constexpr Duration kCallTimeout = 5s;
constexpr Duration kPollPeriod = 100ms;
/// A call shows that a launcher is alive, and at which address it can be reached.
constexpr const char* kHandler = "/hivekad/launcher/1.0.0";

/// Empty for an address that is no IP address.
std::string host_in(const std::string& text) {
  const auto address = Address::parse(text);
  return address && !address->is_name ? address->host : "";
}

/// Rank 0 only ever connects to itself, but a script may pass this address on.
std::string own_host(const std::vector<std::string>& addresses) {
  for (const std::string& text : addresses) {
    const auto address = Address::parse(text);
    if (address && !address->host.empty() && !address->is_loopback) return address->host;
  }
  return "127.0.0.1";
}

}  // namespace

Launchers::Launchers(Node& node, const Job& job, Duration timeout, Output& output)
    : node_(node),
      job_(job),
      timeout_(timeout),
      output_(output),
      endpoint_(node),
      key_(List{"hivekad/launchers", job.name}),
      us_{.peer = node.peer_id(),
          .ranks = {job.first_rank.value_or(0), job.copies},
          .job_size = job.size,
          .addresses = node.addresses()} {}

Result<Placement> Launchers::enter() {
  const auto port = free_port();
  if (!port) return port.error();
  us_.port = *port;
  const auto answer = [](const Caller&, const Value&, const auto& respond) { respond(Value()); };
  Result<> step = endpoint_.add_async_handler(kHandler, answer);
  if (step) step = find_the_dead();
  if (step && !job_.first_rank) step = claim_ranks();
  if (step && us_.ranks.first == 0) keep_port_of_predecessor();
  us_.state = State::running;
  if (step) step = announce();
  if (!step) return step.error().within("cannot agree with the other launchers");
  if (const auto others = read_ours()) warn_of_misfits(*others);
  return Placement{.first_rank = us_.ranks.first,
                   .size = job_.size,
                   .launcher_rank = us_.ranks.first / job_.copies,
                   .launchers = (job_.size + job_.copies - 1) / job_.copies,
                   .master = find_master()};
}

Result<Roll> Launchers::read_all() {
  const auto found = node_.get(key_, {.latest = true, .timeout = kCallTimeout});
  if (!found && found.error().code == ErrorCode::not_found) return Roll();
  if (!found) return found.error();
  Roll others;
  for (const Item& item : found->items) {
    auto entry = RollEntry::of(item);
    if (!entry || entry->peer == us_.peer) continue;
    if (entry->is_live() && dead_.contains(entry->peer)) entry->state = State::failed;
    others.push_back(std::move(*entry));
  }
  return others;
}

Result<Roll> Launchers::read_ours() {
  auto others = read_all();
  if (others) std::erase_if(*others, [this](const RollEntry& it) { return it.run != us_.run; });
  return others;
}

Result<> Launchers::find_the_dead() {
  auto others = read_all();
  if (!others) return others.error();
  std::vector<std::pair<RollEntry*, std::future<bool>>> calls;
  for (RollEntry& other : *others) {
    if (!other.is_live()) continue;
    const auto answered = std::make_shared<std::promise<bool>>();
    calls.emplace_back(&other, answered->get_future());
    endpoint_.async_call(
        {other.peer, other.addresses}, kHandler, {}, {kCallTimeout},
        [answered](const Result<Value>& reply) { answered->set_value(static_cast<bool>(reply)); });
  }
  for (auto& [other, answered] : calls) {
    if (!answered.get()) dead_.insert(other->peer);
  }
  // One that did not answer may have ended in good order meanwhile.
  if (!dead_.empty()) others = read_all();
  if (!others) return others.error();
  us_.run = run_for(job_, *others, unix_now() + to_seconds(kEndedTtl) - to_seconds(timeout_));
  return {};
}

Result<> Launchers::announce() {
  auto lease = node_.keep_alive(
      key_, us_.value(), {.ttl = kRunningTtl, .subkey = us_.peer.to_string(), .linger = true});
  if (!lease) return lease.error();
  lease_ = std::move(*lease);
  return {};
}

/// Each writes its claim and then reads, so of two who want one rank at least one sees the other.
Result<> Launchers::claim_ranks() {
  const Instant deadline = deadline_after(Clock::now(), timeout_);
  std::optional<std::size_t> claimed;
  for (bool has_told = false;;) {
    const auto others = read_ours();
    if (!others) return others.error();
    const auto ranks = ranks_for(us_, *others);
    if (ranks && claimed == ranks->first && !is_contested(*ranks, *others)) return {};
    // A claim beyond the job's ranks is in nobody's way.
    if (const std::size_t first = ranks ? ranks->first : job_.size; claimed != first) {
      claimed = us_.ranks.first = first;
      if (auto announced = announce(); !announced) return announced;
      continue;
    }
    const std::string trouble =
        fmt::format("other launchers leave no room for {} here", count_of(job_.copies, "rank"));
    if (Clock::now() >= deadline) return Error{ErrorCode::timed_out, trouble};
    if (!ranks && !std::exchange(has_told, true)) output_.notice("waiting, since " + trouble);
    std::this_thread::sleep_for(kPollPeriod);
    // They may be what is left of an earlier run, and then the next begins with us.
    const auto holds_ranks = [this](const RollEntry& it) {
      return it.is_live() && it.ranks.first < job_.size;
    };
    if (!ranks && std::ranges::none_of(*others, holds_ranks)) {
      ++us_.run;
      claimed.reset();
    }
  }
}

/// The other hosts' copies still have it.
void Launchers::keep_port_of_predecessor() {
  const auto others = read_ours();
  for (const RollEntry& other : others ? *others : Roll()) {
    if (other.state == State::failed && other.ranks.first == 0) us_.port = other.port;
  }
}

// No refusal, since the entry may be that of a killed launcher whose place we are taking.
void Launchers::warn_of_misfits(const Roll& others) {
  for (const RollEntry& other : others) {
    if (other.state != State::running) continue;
    if (other.job_size != job_.size) {
      return output_.notice(
          fmt::format("warning: another launcher of this job has --size {}, not {}", other.job_size,
                      job_.size));
    }
    if (other.ranks.overlaps(us_.ranks)) {
      return output_.notice(fmt::format(
          "warning: another launcher runs rank {} too, or did until just now; check --first-rank",
          std::max(other.ranks.first, us_.ranks.first)));
    }
  }
}

std::optional<Master> Launchers::find_master() {
  if (us_.ranks.first == 0) return Master{own_host(us_.addresses), us_.port};
  if (has_master_from_user()) return std::nullopt;
  const Instant start = Clock::now();
  for (bool has_told = false; Clock::now() - start < timeout_;
       std::this_thread::sleep_for(kPollPeriod)) {
    const auto others = read_ours();
    for (const RollEntry& other : others ? *others : Roll()) {
      if (other.ranks.first != 0) continue;
      const bool is_done = other.state == State::succeeded;
      if (other.state != State::running && !is_done) continue;
      if (auto master = ask_for_master(other); master || is_done) return master;
    }
    if (Clock::now() - start > 1s && !std::exchange(has_told, true)) {
      output_.notice("waiting for the launcher of rank 0, for MASTER_ADDR");
    }
  }
  output_.notice("warning: the launcher of rank 0 was not reached, so MASTER_ADDR is not set");
  return std::nullopt;
}

std::optional<Master> Launchers::ask_for_master(const RollEntry& holder) {
  const auto reply = endpoint_.call({holder.peer, holder.addresses}, kHandler, {}, {kCallTimeout});
  if (!reply) return std::nullopt;
  for (const Connection& connection : node_.connections()) {
    if (connection.peer_id != holder.peer) continue;
    if (std::string host = host_in(connection.address); !host.empty()) {
      return Master{std::move(host), holder.port};
    }
  }
  return std::nullopt;
}

void Launchers::leave(bool has_succeeded) {
  lease_.cancel();
  us_.state = has_succeeded ? State::succeeded : State::failed;
  // If this fails, the lease lapses, which says nearly the same.
  static_cast<void>(
      node_.store(key_, us_.value(),
                  {.ttl = kEndedTtl, .subkey = us_.peer.to_string(), .timeout = kCallTimeout}));
}

void Launchers::wait_for_others() {
  const Instant deadline = deadline_after(Clock::now(), timeout_);
  std::vector<bool> was_seen(job_.size);
  const auto mark_seen = [&](const RankRange& ranks) {
    for (auto rank = ranks.first; rank < std::min(ranks.end(), job_.size); ++rank)
      was_seen[rank] = true;
  };
  mark_seen(us_.ranks);
  // One that cannot be called may yet be running, and need us.
  dead_.clear();
  for (bool is_first_look = true;; is_first_look = false) {
    const auto others = read_ours();
    bool any_running = !others && others.error().code == ErrorCode::timed_out;
    for (const RollEntry& other : others ? *others : Roll()) {
      mark_seen(other.ranks);
      any_running = any_running || other.is_live();
    }
    const auto unseen = std::find(was_seen.begin(), was_seen.end(), false);
    if (!any_running && unseen == was_seen.end()) return;
    if (!any_running && Clock::now() >= deadline) {
      output_.notice(fmt::format("no sign of a launcher for {}, from rank {} on, after {}",
                                 count_of(std::count(unseen, was_seen.end(), false), "rank"),
                                 unseen - was_seen.begin(), format_seconds(to_seconds(timeout_))));
      return;
    }
    if (is_first_look) output_.notice("the ranks here are done; staying for the other launchers");
    std::this_thread::sleep_for(kPollPeriod);
  }
}

}  // namespace hivekad::tools
