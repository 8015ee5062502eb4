#include "models/offers/announcement.hpp"

#include <algorithm>
#include <future>
#include <memory>

#include <hivekad/errors.hpp>

#include "models/offers/signpost.hpp"

namespace hivekad::models {
namespace {

/// If the removal takes longer, the offer lapses by itself.
constexpr Duration kLongestWithdrawal = std::chrono::seconds(2);

/// Keeps others from changing this process's offers. It says nothing about the model.
const SigningKey& holder_key() {
  static const SigningKey key = SigningKey::generate();
  return key;
}

}  // namespace

Announcement::Announcement(Node& node, Offer offer, Duration ttl)
    : node_(node.share()), offer_(std::move(offer)), ttl_(ttl), endpoint_(node) {
  offer_.holder.peer = node.peer_id();
  node_.add_signing_key(holder_key());
  turn_away_older_peers(endpoint_, offer_.model());
}

Announcement::~Announcement() {
  std::vector<std::future<void>> removals;
  for (Entry& entry : entries_) {
    const auto removed = std::make_shared<std::promise<void>>();
    removals.push_back(removed->get_future());
    entry.lease.async_cancel([removed] { removed->set_value(); });
  }
  if (node_.is_on_loop()) return;
  const Instant end = Instant::clock::now() + kLongestWithdrawal;
  for (const auto& removal : removals) removal.wait_until(end);
}

std::vector<Write> Announcement::writes_for(const Offer& offer) const {
  const Value subkey = holder_key().owner_tag(
      fmt::format("{}/{}", offer.holder.peer.to_string(), offer.holder.door));
  std::vector<Write> writes;
  for (const Id& key : keys_of(offer.model())) {
    writes.push_back({.key = key, .value = offer.to_value(), .subkey = subkey});
  }
  if (!offer.model().schema_hash.empty()) writes.push_back(signpost_to(offer));
  return writes;
}

Result<> Announcement::store(const CallOptions& options) {
  Offer offer = offer_;
  offer.holder.addresses = node_.addresses();
  if (!entries_.empty() && offer.holder.addresses == offer_.holder.addresses) return {};
  const std::vector<Write> writes = writes_for(offer);
  const std::size_t needed = keys_of(offer.model()).size();
  entries_.resize(writes.size());

  Result<> outcome;
  std::size_t left = writes.size();
  const auto waited = node_.block_on([&](const std::function<void()>& done) {
    for (std::size_t i = 0; i < writes.size(); ++i) {
      const LeaseOptions terms{ttl_, writes[i].subkey, options.timeout, false, options.stop};
      node_.async_keep_alive(writes[i].key, writes[i].value, terms, [&, i, done](auto lease) {
        if (lease) entries_[i] = {std::move(*lease), unix_now() + to_seconds(ttl_)};
        // Anybody can block the signpost, and only older peers would miss it.
        if (!lease && i < needed) outcome = lease.error().within("cannot announce the model");
        if (--left == 0) done();
      });
    }
  });
  if (!waited) return waited;
  if (outcome) offer_ = std::move(offer);
  return outcome;
}

Result<> Announcement::check() {
  const Status status = node_.status();
  Result<> outcome;
  for (std::size_t i = 0; i < std::min(entries_.size(), keys_of(offer_.model()).size()); ++i) {
    Entry& entry = entries_[i];
    const StoreResult last = entry.lease.last_renewal();
    // A node that has lost its swarm stores on itself, where nobody will look.
    const bool is_alone = last.local_only && !status.healthy;
    if (last && !is_alone) entry.good_until = std::max(entry.good_until, last.expiration);
    if (unix_now() <= entry.good_until) continue;
    const std::string why = is_alone ? status.problem : "its renewal has had no answer";
    outcome = last.error.value_or(Error{ErrorCode::unreachable, why})
                  .within("the offer has lapsed, so fetchers cannot find this holder");
  }
  return outcome;
}

}  // namespace hivekad::models
