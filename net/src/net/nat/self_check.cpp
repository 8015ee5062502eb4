#include "net/nat/self_check.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include <hivekad/back_off.hpp>

#include "core/crypto.hpp"

namespace hivekad::net {
namespace {

using namespace std::chrono_literals;

/// Lets a join bring in more peers to choose from, and spares short-lived nodes the check.
constexpr Duration kFirstDelay = 1s;
constexpr Duration kRecheckIfDialable = 30min;
constexpr Duration kRecheckIfNot = 5min;
/// After a check that told nothing. It doubles.
constexpr Duration kShortestRetry = 2s;
constexpr Duration kLongestRetry = 15min;
/// A "no" that nobody has repeated for this long is forgotten.
constexpr Duration kLapse = 30min;
/// In a row, from different peers as far as there are any, since one may be firewalled itself.
constexpr std::size_t kFailuresToConclude = 2;
constexpr std::size_t kFailuresToOverturn = 3;
constexpr std::size_t kMaxRemembered = 64;

}  // namespace

SelfCheck::SelfCheck(Loop& loop, Host& host, bool are_announced, Task changed)
    : loop_(loop),
      host_(host),
      are_announced_(are_announced),
      changed_(std::move(changed)),
      next_(loop),
      lapse_(loop) {
  on_addresses_changed();
}

void SelfCheck::on_addresses_changed() {
  std::vector<Multiaddr> addresses = host_.own_addresses().configured();
  std::erase_if(addresses, [](const Multiaddr& one) { return !one.tcp() || one.is_loopback(); });
  if (std::ranges::is_permutation(std::exchange(addresses_, addresses), addresses)) return;
  next_.cancel();
  for (const PeerId& id : host_.peers()) on_identified(*host_.peer(id));
}

void SelfCheck::on_identified(const PeerInfo& peer) {
  if (addresses_.empty() || !is_elsewhere(peer) || !peer.supports(kAutoNatProtocol)) return;
  const ObserverScope scope = scope_of(peer, interfaces());
  if (is_asking_ || (next_.pending() && scope <= scope_)) return;
  scope_ = scope;
  const bool is_translated = !has_ip(interfaces(), peer.identity.observed_address);
  if (!is_translated || are_announced_ || peer.has_dialled_us || doubt_ != Doubt::none) {
    return ask_in(kFirstDelay);
  }
  ask_in({});
  doubt_ = Doubt::open;
  changed_();
}

void SelfCheck::end_doubt() {
  if (std::exchange(doubt_, Doubt::over) == Doubt::open) changed_();
}

/// At random among the most telling peers, and one not asked yet if there is any.
const PeerInfo* SelfCheck::pick() {
  std::vector<const PeerInfo*> best;
  scope_ = ObserverScope::neighbour;
  for (const PeerId& id : host_.peers()) {
    const PeerInfo* peer = host_.peer(id);
    const ObserverScope scope = scope_of(*peer, interfaces());
    if (scope < scope_ || !peer->supports(kAutoNatProtocol)) continue;
    if (std::exchange(scope_, scope) != scope) best.clear();
    best.push_back(peer);
  }
  if (best.empty()) return nullptr;
  const auto was_asked = [this](const PeerInfo* peer) { return asked_.contains(peer->id); };
  if (asked_.size() >= kMaxRemembered || std::ranges::all_of(best, was_asked)) asked_.clear();
  std::erase_if(best, was_asked);
  return best[random_u64() % best.size()];
}

void SelfCheck::ask() {
  const PeerInfo* peer = pick();
  if (peer == nullptr) return end_doubt();
  asked_.insert(peer->id);
  is_asking_ = true;
  auto done = [this, observed = peer->identity.observed_address](const DialReport& report) {
    is_asking_ = false;
    on_report(report, observed);
    // A more telling peer may have come meanwhile.
    for (const PeerId& id : host_.peers()) on_identified(*host_.peer(id));
  };
  ask_for_dial_back(loop_, host_, peer->id, addresses_, lifetime_.guard(std::move(done)));
}

void SelfCheck::ask_in(Duration delay) {
  next_.start(delay, [this] { ask(); });
}

void SelfCheck::on_report(const DialReport& report, const Multiaddr& observed) {
  if (report.outcome == DialReport::Outcome::reached) {
    return on_success(is_new_address(report.address, observed) ? report.address : Multiaddr());
  }
  // Or any newcomer could talk a seed out of holding records, and with that out of taking joins.
  if (report.outcome == DialReport::Outcome::failed && was_dialled()) return on_success(confirmed_);
  if (report.outcome == DialReport::Outcome::failed &&
      failure_counts(observed, addresses_, are_announced_, interfaces())) {
    return on_failure();
  }
  ask_in(back_off(++fruitless_checks_, kShortestRetry, kLongestRetry, random_u64()));
  end_doubt();
}

void SelfCheck::on_success(const Multiaddr& confirmed) {
  ask_in(kRecheckIfDialable);
  lapse_.cancel();
  conclude(Dialable::yes, confirmed);
}

/// By a connected peer that is as telling as the one that we asked.
bool SelfCheck::was_dialled() const {
  return std::ranges::any_of(host_.peers(), [this](const PeerId& id) {
    const PeerInfo& peer = *host_.peer(id);
    return peer.has_dialled_us && scope_of(peer, interfaces()) >= scope_;
  });
}

void SelfCheck::on_failure() {
  const std::size_t needed = dialable_ == Dialable::yes ? kFailuresToOverturn : kFailuresToConclude;
  if (dialable_ != Dialable::no && ++failures_ < needed) return ask_in(kFirstDelay);
  ask_in(kRecheckIfNot);
  lapse_.start(kLapse, [this] { conclude(Dialable::unknown, {}); });
  conclude(Dialable::no, {});
}

void SelfCheck::conclude(Dialable dialable, const Multiaddr& confirmed) {
  asked_.clear();
  failures_ = 0;
  fruitless_checks_ = 0;
  doubt_ = Doubt::over;
  if (dialable == dialable_ && confirmed == confirmed_) return;
  dialable_ = dialable;
  confirmed_ = confirmed;
  changed_();
}

/// It must be what we asked for: one of our ports, on the address that the peer sees.
bool SelfCheck::is_new_address(const Multiaddr& reached, const Multiaddr& observed) const {
  const auto target = reached.tcp();
  if (are_announced_ || !target || reached.ip() != observed.ip() || reached.is_loopback())
    return false;
  const auto has_port = [&](const Multiaddr& own) { return own.tcp()->port == target->port; };
  return std::ranges::count(addresses_, reached) == 0 && std::ranges::any_of(addresses_, has_port);
}

}  // namespace hivekad::net
