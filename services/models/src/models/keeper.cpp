#include "models/keeper.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/back_off.hpp>

#include "core/crypto.hpp"
#include "models/pause.hpp"

namespace hivekad::models {
namespace {

using namespace std::chrono_literals;

/// How often the model, the node's addresses and the offer are looked at.
constexpr Duration kWatchPeriod = 500ms;
/// For changes to the offer. One that fails is tried again in the next round.
constexpr Duration kUpdateTimeout = 10s;

/// A volunteer comes forward if there are fewer offers, and steps back if there are twice as many.
constexpr std::ptrdiff_t kEnoughOffers = 8;
constexpr Duration kCountPeriod = 1min;
/// A crowd finishes together, so its members take their first count at different times.
constexpr Duration kFirstCountSpread = 10s;

}  // namespace

Keeper::Keeper(Node& node, std::unique_ptr<Transfer> transfer, Terms terms)
    : node_(node.share()), transfer_(std::move(transfer)), terms_(std::move(terms)) {}

Result<> Keeper::offer(const CallOptions& options) {
  if (auto stored = announce().store(options); !stored) return stored;
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  return {};
}

void Keeper::volunteer() {
  const bool is_in_crowd = transfer_->has_met_crowd();
  next_count_ =
      Instant::clock::now() + Duration(is_in_crowd ? random_u64() % kFirstCountSpread.count() : 0);
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Keeper::watch(const std::stop_token& stop) {
  Result<> sound;
  do {
    sound = transfer_->status();
    if (sound && terms_.check_model) sound = terms_.check_model();
    if (!sound) break;
    if (next_count_ && Instant::clock::now() >= *next_count_) reconsider(stop);
    if (!announcement_) continue;
    static_cast<void>(announcement_->store({kUpdateTimeout, stop}));
    if (!stop.stop_requested()) note_offer(announcement_->check());
  } while (pause(kWatchPeriod, stop));
  {
    const std::lock_guard lock(mutex_);
    status_ = sound;
  }
  announcement_.reset();
  transfer_->stop_serving();
}

Announcement& Keeper::announce() {
  const Offer offer{terms_.release, {.door = terms_.door}, transfer_->has_all()};
  return announcement_.emplace(node_, offer, terms_.ttl);
}

void Keeper::reconsider(const std::stop_token& stop) {
  const ModelInfo& model = terms_.release.model;
  const Id key = keys_of(model).back();
  const GetResult found = node_.get(key, {.timeout = kUpdateTimeout, .stop = stop});
  if (!is_answer(found)) return;
  next_count_ = Instant::clock::now() + jittered(kCountPeriod, random_u64());
  const auto count = std::ranges::count_if(offers_in(found, key), [&](const Offer& it) {
    return it.model() == model && (it.is_whole || !transfer_->has_all());
  });
  if (!announcement_ && count < kEnoughOffers) announce();
  if (count > 2 * kEnoughOffers) announcement_.reset();
}

void Keeper::note_offer(const Result<>& status) {
  {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(offer_status_, status) == !status) return;
  }
  if (terms_.on_offer) terms_.on_offer(status);
}

Result<> Keeper::status() const {
  // The watcher may not have looked yet.
  if (auto read = transfer_->status(); !read) return read;
  const std::lock_guard lock(mutex_);
  return status_;
}

Result<> Keeper::offer_status() const {
  const std::lock_guard lock(mutex_);
  return offer_status_;
}

}  // namespace hivekad::models
