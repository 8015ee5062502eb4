#include "dht/upkeep/filler.hpp"

#include <algorithm>
#include <utility>

#include "dht/search/explore.hpp"

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// For a node that others have come to, and that has no join of its own to wait for.
constexpr Duration kWaitForNeighbours = 1s;
constexpr Duration kFirstPoll = 500ms;
constexpr Duration kLongestPoll = 2s;
/// A peer of revision 0 starts to send by itself within a second, and cannot say when it is done.
constexpr Duration kQuietAfterLegacySource = 3s;
/// A source that has neither finished nor sent anything for this long is stuck, or lies.
constexpr Duration kQuietAfterStuckSource = 1min;
constexpr Duration kFirstRefill = 1s;
constexpr Duration kLongestRefill = 8s;
/// A store that stays full cannot be filled, and in a swarm of those no read could ever say
/// "absent". The other holders keep their copies meanwhile.
constexpr unsigned kMaxRoundsUnfilled = 6;

}  // namespace

void Filler::start_over() {
  if (!context_.takes_records()) return;
  context_.phase = Phase::filling;
  stop();
  rounds_with_refusals_ = 0;
  next_round_.set(kWaitForNeighbours, [this] { begin_round(); });
}

void Filler::on_explored() {
  if (context_.phase == Phase::filling && !is_under_way_ && !has_refused_) begin_round();
}

void Filler::on_repair() {
  last_repair_ = context_.environment.now();
}

void Filler::on_put(std::span<const Receipt> receipts) {
  if (std::ranges::none_of(receipts, is_temporary)) return;
  // A node without peers cannot have missed what they hold.
  if (queries_.contacts.table().size() == 0 || !context_.takes_records()) return;
  has_refused_ = true;
  if (rounds_with_refusals_ < kMaxRoundsUnfilled) context_.phase = Phase::filling;
  if (!is_under_way_ && !next_round_.is_set()) plan_refill();
}

void Filler::stop() {
  ++round_;
  is_under_way_ = false;
  sources_.clear();
  next_step_.cancel();
  next_round_.cancel();
}

void Filler::begin_round() {
  stop();
  // The first contact starts it over.
  if (!context_.takes_records() || queries_.contacts.table().size() == 0) return;
  is_under_way_ = true;
  has_refused_ = has_legacy_source_ = false;
  polls_ = 0;
  round_began_ = last_repair_ = context_.environment.now();
  add_sources(queries_.contacts.table().nearest(context_.self.id, kBucketSize));
  find_sources();
}

/// If many nodes have joined at once, the records may be on none of our neighbours. They are then
/// on the nearest nodes that are filled, or have been sent on by those.
void Filler::find_sources() {
  const Contacts& contacts = queries_.contacts;
  const Id& self = context_.self.id;
  const std::size_t replicas = context_.config.replicas;
  const std::vector<Contact> filled = contacts.nearest(self, replicas, Contacts::Kind::filled);
  const bool knows_nearest =
      contacts.table().size() < kBucketSize ||
      (!filled.empty() && shared_bits(filled.front().id, self) >= contacts.table().depth());
  add_sources(filled);
  is_exploring_ = !knows_nearest;
  if (knows_nearest) return poll();

  Exploration exploration{
      .places = {self}, .width = replicas, .starting_points = filled, .wants_filled = true};
  explore(queries_, std::move(exploration),
          [this, round = round_](const std::vector<Contact>& found) {
            if (round != round_) return;
            is_exploring_ = false;
            // After a restart of the whole swarm nobody is filled, and anybody may have records.
            const Contacts::Table& table = queries_.contacts.table();
            add_sources(found.empty() ? table.nearest(table.self(), table.size()) : found);
            poll();
          });
}

void Filler::add_sources(const std::vector<Contact>& contacts) {
  for (const Contact& contact : contacts) sources_.try_emplace(contact.peer);
}

void Filler::poll() {
  for (auto& [peer, source] : sources_) {
    if (source.is_done || std::exchange(source.is_asked, true)) continue;
    const auto on_outcome = [this, peer = peer, round = round_](const Result<Reply>& reply) {
      if (round == round_) on_pong(peer, reply);
    };
    queries_.requests.send(peer, Ping{source.ticket}, {on_outcome});
  }
  next_step_.set(context_.back_off(++polls_, kFirstPoll, kLongestPoll), [this] { poll(); });
  conclude();
}

void Filler::on_pong(const PeerId& peer, const Result<Reply>& reply) {
  if (!reply) {
    // Its keys are now the next nodes' to send, and it is a source again if it comes back in time.
    sources_.erase(peer);
    if (!is_exploring_) find_sources();
    return;
  }
  const FillTicket ticket = std::get<Pong>(reply->body).fill;
  sources_[peer] = {.ticket = ticket, .is_done = ticket == 0};
  has_legacy_source_ = has_legacy_source_ || reply->sender.revision == 0;
  conclude();
}

void Filler::conclude() {
  if (is_exploring_) return;
  if (value_fetcher_.is_busy()) on_repair();
  const Duration quiet = context_.environment.now() - last_repair_;
  const bool are_done =
      std::ranges::all_of(sources_, [](const auto& item) { return item.second.is_done; }) &&
      (!has_legacy_source_ || quiet >= kQuietAfterLegacySource);
  if (are_done || quiet >= kQuietAfterStuckSource) end_round();
}

void Filler::end_round() {
  stop();
  rounds_with_refusals_ = has_refused_ ? rounds_with_refusals_ + 1 : 0;
  if (has_refused_) plan_refill();
  const bool is_filled = !has_refused_ || rounds_with_refusals_ >= kMaxRoundsUnfilled;
  if (is_filled && queries_.contacts.table().size() > 0) context_.phase = Phase::filled;
}

void Filler::plan_refill() {
  Duration wait = context_.back_off(rounds_with_refusals_ + 1, kFirstRefill, kLongestRefill);
  // Sweeps over a large store should not take up all of our neighbours' time.
  if (rounds_with_refusals_ > 0) wait = std::max(wait, context_.environment.now() - round_began_);
  next_round_.set(wait, [this] { begin_round(); });
}

}  // namespace hivekad::dht
