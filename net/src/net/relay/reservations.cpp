#include "net/relay/reservations.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include <hivekad/back_off.hpp>

#include "core/crypto.hpp"
#include "net/relay/messages.hpp"

namespace hivekad::net {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kRelaysWanted = 2;
constexpr std::size_t kMaxAddressesOfRelay = 3;
constexpr Duration kShortestRest = 1s;
constexpr Duration kLongestRest = 5min;

/// Half of the time that is left. The expiration is by the relay's clock, which may be wrong.
Duration renewal_delay(UnixTime expiration) {
  const double left = expiration - unix_now();
  if (left <= 0) return 1min;
  const std::chrono::duration<double> half(std::clamp(left / 2, 0.5, to_seconds(15min)));
  return std::chrono::duration_cast<Duration>(half);
}

/// Through the address at which we reached the relay, and those that it gives itself.
std::vector<Multiaddr> circuits_through(Host& host, const PeerInfo& relay) {
  const bool is_public = !relay.remote_address.is_private();
  std::vector<Multiaddr> circuits;
  for (const Multiaddr& address : host.address_book().addresses(relay.id)) {
    if (!address.is_direct() || (is_public && address.is_private())) continue;
    if (circuits.size() < kMaxAddressesOfRelay)
      circuits.push_back(address.with_peer(relay.id).circuit());
  }
  // With the id alone, callers look the relay up.
  if (circuits.empty()) circuits.push_back(Multiaddr().with_peer(relay.id).circuit());
  return circuits;
}

}  // namespace

Reservations::Reservations(Loop& loop, Host& host, std::vector<Multiaddr> named, Logger log,
                           Task changed)
    : loop_(loop),
      host_(host),
      named_(std::move(named)),
      log_(std::move(log)),
      changed_(std::move(changed)),
      next_fill_(loop) {
  next_fill_.start({}, [this] { fill(); });
}

void Reservations::on_identified(const PeerInfo& peer) {
  if (slots_.size() < kRelaysWanted && peer.supports(kHopProtocol))
    next_fill_.start({}, [this] { fill(); });
}

std::vector<Multiaddr> Reservations::addresses() const {
  std::vector<Multiaddr> all;
  for (const Slot& slot : slots_)
    all.insert(all.end(), slot.addresses.begin(), slot.addresses.end());
  return all;
}

std::vector<Multiaddr> Reservations::candidates() const {
  std::vector<const PeerInfo*> offers;
  for (const PeerId& id : host_.peers()) {
    const PeerInfo* peer = host_.peer(id);
    if (peer->supports(kHopProtocol) && !peer->remote_address.is_circuit()) offers.push_back(peer);
  }
  // At random, to spread the load. A neighbour behind our own NAT is of no use to outsiders.
  std::ranges::shuffle(offers, std::mt19937_64(random_u64()));
  std::ranges::stable_partition(offers,
                                [](const PeerInfo* peer) { return peer->link == Link::network; });
  std::ranges::stable_partition(
      offers, [](const PeerInfo* peer) { return !peer->remote_address.is_private(); });
  std::vector<Multiaddr> all = named_;
  for (const PeerInfo* peer : offers) all.push_back(Multiaddr().with_peer(peer->id));
  return all;
}

bool Reservations::is_taken(const PeerId& relay) const {
  return std::ranges::any_of(
      slots_, [&](const Slot& slot) { return slot.relay == relay || slot.source.peer() == relay; });
}

void Reservations::fill() {
  const auto now = Clock::now();
  std::erase_if(rests_, [&](const auto& rest) { return rest.second.until + kLongestRest < now; });
  auto retry = Clock::time_point::max();
  for (const Multiaddr& candidate : candidates()) {
    if (slots_.size() == kRelaysWanted) return;
    if (std::ranges::count(slots_, candidate, &Slot::source) > 0) continue;
    if (candidate.peer() && is_taken(*candidate.peer())) continue;
    if (const auto rest = rests_.find(candidate);
        rest != rests_.end() && rest->second.until > now) {
      retry = std::min(retry, rest->second.until);
      continue;
    }
    const auto slot = slots_.emplace(slots_.end(), loop_, candidate);
    host_.connect(candidate, slot->lifetime.guard([this, slot](const Result<PeerId>& relay) {
      if (!relay) return drop(slot, relay.error());
      if (slot->source.peer() != *relay && is_taken(*relay)) {
        return drop(slot, {ErrorCode::cancelled, "it is in use under another name"});
      }
      slot->relay = *relay;
      ask(slot);
    }));
  }
  if (retry != Clock::time_point::max()) next_fill_.start_at(retry, [this] { fill(); });
}

void Reservations::ask(SlotRef slot) {
  const auto lost = [this, slot] { drop(slot, {ErrorCode::unreachable, "the connection ended"}); };
  slot->keep = host_.keep(slot->relay, lost);
  if (!slot->keep) return drop(slot, {ErrorCode::unreachable, "there is no direct connection"});
  Stream stream = host_.open(slot->relay, kHopProtocol);
  if (auto sent = stream.write_message(hop_reserve()); !sent) return drop(slot, sent.error());
  const auto on_answer = [this, slot](const Result<std::string_view>& bytes, Stream answered) {
    if (!bytes) return drop(slot, bytes.error());
    answered.close();
    const RelayMessage answer = decode_hop(*bytes);
    answer.status == RelayStatus::ok ? confirm(slot, answer.expiration)
                                     : drop(slot, relay_error(answer.status));
  };
  read_first_message(loop_, std::move(stream), kRelayTimeout, slot->lifetime.guard(on_answer));
}

void Reservations::confirm(SlotRef slot, UnixTime expiration) {
  slot->addresses = circuits_through(host_, *host_.peer(slot->relay));
  slot->renewal.start(renewal_delay(expiration), [this, slot] {
    rests_.erase(slot->source);  // only now, so that a relay which agrees and hangs up rests longer
    ask(slot);
  });
  changed_();
}

void Reservations::drop(SlotRef slot, const Error& why) {
  Rest& rest = rests_[slot->source];
  const bool was_held = !slot->addresses.empty();
  const bool is_named = std::ranges::count(named_, slot->source) > 0;
  const bool is_new =
      (was_held || (is_named && rest.failures == 0)) && why.code != ErrorCode::cancelled;
  log_(is_new ? LogLevel::warning : LogLevel::debug, "{} the relay {}: {}",
       was_held ? "lost" : "cannot use", slot->source.to_string(), why.message);
  rest.until = Clock::now() + back_off(++rest.failures, kShortestRest, kLongestRest, random_u64());
  slots_.erase(slot);
  next_fill_.start({}, [this] { fill(); });
  if (was_held) changed_();
}

}  // namespace hivekad::net
