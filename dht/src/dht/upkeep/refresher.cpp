#include "dht/upkeep/refresher.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "dht/search/explore.hpp"

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// A young node's view goes stale fastest, since others tend to start at the same time.
constexpr Duration kFirstInterval = 5s;
constexpr int kIntervalGrowth = 4;
constexpr Duration kGreetingDelay = 2s;
/// A few contacts in each far bucket make routing work, and traffic brings the rest. A full-width
/// lookup for each would cost a joining node over a hundred handshakes.
constexpr std::size_t kFarWidth = 3;
constexpr std::size_t kThinBucket = 5;
/// The early refreshes of all nodes of a job come at once, so they only see to the nearest
/// neighbours and to thin buckets.
constexpr std::size_t kEarlyWidth = 8;

}  // namespace

void Refresher::on_explored() {
  if (!std::exchange(has_filled_, true)) fill_far_buckets();
}

void Refresher::on_joined(const Contact& contact) {
  if (is_stopped_) return;
  if (queries_.contacts.table().size() == 1) start_over();
  if (context_.holds_records && is_neighbour(contact.id) && !next_greeting_.is_set()) {
    next_greeting_.set(context_.jittered(kGreetingDelay), [this, contact] { greet(contact); });
  }
}

void Refresher::start_over() {
  interval_ = kFirstInterval;
  plan_refresh();
}

void Refresher::stop() {
  is_stopped_ = true;
  next_refresh_.cancel();
  next_greeting_.cancel();
}

void Refresher::plan_refresh() {
  if (is_stopped_) return;
  interval_ = std::min(interval_, context_.config.refresh_period);
  next_refresh_.set(context_.jittered(interval_), [this] { refresh(); });
  interval_ *= kIntervalGrowth;
}

void Refresher::refresh() {
  plan_refresh();
  // Our own id is looked up from a random neighbour of a random contact. If two swarms have met
  // anywhere, that sooner or later starts in the other one and leads to our neighbours there. Our
  // own contacts never would, since their far buckets are full of old acquaintances.
  const auto contacts = queries_.contacts.table().nearest(context_.random_id(), 1);
  if (contacts.empty()) return;
  ask_for_neighbours(contacts[0].peer, contacts[0].id, [this](std::vector<Contact> strangers) {
    Exploration exploration{.places = {context_.self.id}};
    if (is_early()) exploration.width = std::max(kEarlyWidth, context_.config.replicas);
    if (!strangers.empty()) {
      exploration.starting_points = {strangers[context_.random() % strangers.size()]};
    }
    explore(queries_, std::move(exploration),
            [this](const auto& /*nearest*/) { fill_far_buckets(); });
  });
}

void Refresher::fill_far_buckets() {
  if (is_stopped_ || (!context_.holds_records && interval_ <= kFirstInterval * kIntervalGrowth)) {
    return;  // Most clients are gone again before they could profit.
  }
  const Contacts::Table& table = queries_.contacts.table();
  const std::size_t enough = is_early() ? kThinBucket : kBucketSize;
  std::vector<Id> places;
  for (std::size_t bucket = 0; bucket < table.depth(); ++bucket) {
    if (table.members(bucket).size() >= enough) continue;
    places.push_back(
        splice(with_bit_flipped(context_.self.id, bucket), bucket + 1, context_.random_id()));
  }
  explore(queries_, {.places = std::move(places), .width = kFarWidth}, {});
}

/// A new neighbour may know others that we lack: nodes that joined at the same moment as we did,
/// or those beyond a split that has just healed.
void Refresher::greet(const Contact& neighbour) {
  if (queries_.contacts.table().find(neighbour.peer) == nullptr) return;
  ask_for_neighbours(neighbour.peer, context_.self.id, [this](const std::vector<Contact>& others) {
    for (const auto& [id, peer] : others) {
      const bool is_new = queries_.contacts.table().find(peer) == nullptr;
      if (is_new && is_neighbour(id)) queries_.requests.send(peer, Ping{}, {});
    }
  });
}

void Refresher::ask_for_neighbours(const PeerId& peer, const Id& place,
                                   std::function<void(std::vector<Contact>)> done) {
  const auto on_reply = [this, done = std::move(done)](Result<Reply> reply) {
    if (is_stopped_) return;
    if (!reply) return done({});
    auto& nearest = std::get<FindReply>(reply->body).answers[0].nearest;
    std::erase_if(nearest, [&](const Contact& contact) {
      return contact.peer == context_.self.peer || queries_.contacts.is_avoided(contact.peer);
    });
    done(std::move(nearest));
  };
  queries_.requests.send(peer, Find{Find::Want::contacts, kBucketSize, {{place}}}, {on_reply});
}

/// The wait for the next refresh is still under the full period.
bool Refresher::is_early() const {
  return interval_ < context_.config.refresh_period * kIntervalGrowth;
}

bool Refresher::is_neighbour(const Id& id) const {
  return shared_bits(id, context_.self.id) + 1 >= queries_.contacts.table().depth();
}

}  // namespace hivekad::dht
