#include "coordination/barrier/gatherer.hpp"

#include <algorithm>
#include <utility>

#include "coordination/barrier/round_key.hpp"

namespace hivekad::coordination {

Task<Result<Value>> Gatherer::answer(Caller caller, const Value& request) {
  return Task<Result<Value>>::from_callback([&](Callback<Result<Value>> reply) {
    auto offer = Offer::decode(request);
    if (!offer) return reply(Error{ErrorCode::refused, "that is not an offer to a barrier"});
    take(std::move(*offer), std::move(caller.stop), std::move(reply));
  });
}

void Gatherer::take(Offer offer, std::stop_token has_gone, Callback<Result<Value>> reply) {
  advance_to(offer.round);
  auto& entry = offer.entry;
  if (!is_open(offer.round) || !entry || entry->rank < 0 || entry->rank >= options_.size ||
      offers_.contains(entry->rank) || !is_small(entry->value, options_.size)) {
    dismiss(offer.round);
    return reply(Value());
  }
  if (offers_.empty()) first_offer_ = transport_.now();
  const std::int64_t rank = entry->rank;
  offers_.emplace(rank, Waiting{std::move(*entry), std::move(has_gone), std::move(reply)});
  if (is_full()) changed_.notify();
}

Task<Result<Value>> Gatherer::gather(Offer own, Bytes occupants, WaitOptions wait) {
  Deadline deadline(transport_, wait);
  const std::uint64_t round = own.round;
  const Digest digest = own.entry.value().digest;
  take(std::move(own), {}, [](const Result<Value>& /*reply*/) {});
  auto waiting = changed_.wait([this, round] { return !is_open(round) || is_full(); }, wait);
  const Result<> waited = co_await waiting;

  Value reply;
  if (waited && is_open(round) && are_offers_current(digest)) {
    List list;
    for (auto& [rank, offer] : offers_) list.push_back(std::move(offer.entry.value));
    Bytes values = encode_values(std::move(list));
    Write record{.key = key_of(options_, round),
                 .value = Outcome::encode(values, occupants, options_.ttl),
                 .ttl = options_.ttl,
                 .subkey = Outcome::subkey_of(digest)};
    auto storing =
        store_in_swarm(transport_, std::vector<Write>(1, record), deadline.step(), kFirstReplicas);
    const std::vector<StoreResult> stored = co_await storing;
    if (stored[0]) reply = std::move(values);
  }
  if (is_open(round)) end(reply);
  co_return reply;
}

/// A rank whose process has ended may have come back with another value, through the DHT.
bool Gatherer::are_offers_current(Digest digest) const {
  return transport_.now() <= first_offer_ + kPatience &&
         std::ranges::all_of(offers_, [digest](const auto& offer) {
           return offer.second.entry.digest == digest && !offer.second.has_gone.stop_requested();
         });
}

void Gatherer::dismiss(std::uint64_t round) {
  advance_to(round);
  if (!is_open(round)) return;
  end({});
  changed_.notify();
}

/// A rank can be a round ahead of the gatherer, if it found all arrivals in the DHT.
void Gatherer::advance_to(std::uint64_t round) {
  if (round <= round_) return;
  end({});
  round_ = round;
  is_over_ = false;
  changed_.notify();
}

void Gatherer::end(const Value& reply) {
  is_over_ = true;
  for (const auto& [rank, offer] : std::exchange(offers_, {})) offer.reply(reply);
}

}  // namespace hivekad::coordination
