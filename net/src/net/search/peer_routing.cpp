#include "net/search/peer_routing.hpp"

#include <chrono>
#include <memory>
#include <utility>

#include "core/crypto.hpp"

namespace hivekad::net {
namespace {

using namespace std::chrono_literals;
using Progress = dht::Lookup<PeerKey>::Progress;

constexpr std::size_t kParallelism = 3;
constexpr std::size_t kMaxRunningSearches = 16;
/// Ends a search among peers that go on naming nearer ones.
constexpr std::size_t kMaxQuestions = 100;
constexpr std::size_t kMaxReferrals = 4096;
constexpr Duration kHedgeDelay = 500ms;
constexpr Duration kTimeout = 5s;

dht::BasicContact<PeerKey> contact_of(const PeerId& peer) {
  return {PeerKey::of(peer.bytes()), peer};
}

}  // namespace

PeerKey PeerKey::of(std::string_view key) {
  return {sha256(key)};
}

PeerRouting::PeerRouting(Loop& loop, Host& host)
    : loop_(loop), host_(host), table_(PeerKey::of(host.id().bytes())) {}

void PeerRouting::serve() {
  host_.add_handler(std::string(kKadProtocol), std::bind_front(&PeerRouting::accept, this)).value();
}

void PeerRouting::accept(Stream stream) {
  const auto owned = std::make_shared<Stream>(std::move(stream));
  const auto on_message = [this, owned](std::string_view bytes) {
    const auto request = decode_kad(bytes);
    // We keep no values and no providers, so those questions get only the nearer peers.
    const bool is_known = request && (request->type == KadMessage::kFindNode ||
                                      request->type == KadMessage::kGetValue ||
                                      request->type == KadMessage::kGetProviders);
    if (!is_known || !owned->write_message(encode_kad(answer(*request, *owned)))) {
      return owned->reset();
    }
    if (owned->queued_bytes() > 0) owned->pause();
  };
  owned->set_idle(true);
  owned->listen({.on_message = on_message,
                 .max_message_bytes = kMaxKadMessageBytes,
                 .on_end = [owned] { owned->close(); },
                 .on_drained = [owned] { owned->resume(); }});
}

KadMessage PeerRouting::answer(const KadMessage& request, const Stream& stream) const {
  KadMessage reply{.type = request.type};
  const auto add = [&](const PeerId& peer) {
    const std::string_view addresses = host_.address_book().packed(peer, stream.link());
    if (!addresses.empty()) reply.peers.push_back({peer, std::string(addresses)});
  };
  const auto target = PeerId::from_bytes(request.key);
  if (target && *target == host_.id()) {
    // A stock peer asks this first, and ignores us for two minutes if the reply is empty.
    reply.peers.push_back({*target, pack_addresses(host_.addresses(), stream.link())});
  } else if (target && *target != stream.peer()) {
    add(*target);
  }
  for (const auto& [key, peer] :
       table_.nearest(PeerKey::of(request.key), dht::kBucketSize, stream.peer())) {
    if (!target || peer != *target) add(peer);
  }
  return reply;
}

void PeerRouting::on_identified(const PeerInfo& peer) {
  if (!peer.supports(kKadProtocol)) {
    table_.erase(peer.id);
  } else if (table_.find(peer.id) == nullptr) {
    table_.insert(contact_of(peer.id));
  }
}

void PeerRouting::on_disconnected(const PeerId& peer, Disconnect how) {
  // It is back in the table as soon as anybody connects again. Its addresses stay in the book.
  if (how == Disconnect::broken) table_.erase(peer);
}

void PeerRouting::note_referral(const PeerId& named, const PeerId& by) {
  if (referrals_.size() == kMaxReferrals) referrals_.clear();
  referrals_[named] = by;
}

void PeerRouting::find(const PeerId& peer, Found done) {
  const auto [entry, is_new] =
      searches_.try_emplace(peer, Search{{PeerKey::of(peer.bytes()), dht::kBucketSize}});
  entry->second.waiters.push_back(std::move(done));
  if (is_new) queued_.push_back(peer);
  start_queued();
}

void PeerRouting::start_queued() {
  while (running_ < kMaxRunningSearches && !queued_.empty()) {
    const PeerId target = queued_.front();
    queued_.pop_front();
    const auto found = searches_.find(target);
    if (found == searches_.end() || std::exchange(found->second.is_started, true)) continue;
    Search& search = found->second;
    ++running_;
    for (const auto& contact : table_.nearest(search.lookup.target(), dht::kBucketSize, target)) {
      search.lookup.offer(contact);
    }
    if (const auto referral = referrals_.extract(target)) {
      search.referrer = referral.mapped();
      ask(referral.mapped(), target);
    } else {
      advance(target);
    }
  }
}

void PeerRouting::advance(const PeerId& target) {
  const auto found = searches_.find(target);
  if (found == searches_.end() || !found->second.is_started || found->second.referrer) return;
  Search& search = found->second;
  while (const auto next = search.lookup.next(kParallelism)) {
    // A peer that is itself being searched for might be waiting for this search.
    if (searches_.contains(next->peer) || ++search.questions > kMaxQuestions) {
      search.lookup.failed(next->peer);
    } else {
      ask(next->peer, target);
    }
  }
  if (search.lookup.progress() != Progress::working) finish(target);
}

void PeerRouting::ask(const PeerId& peer, const PeerId& target) {
  const auto question = questions_.emplace(questions_.end(), loop_);
  question->asked = peer;
  question->target = target;
  ++asking_[peer];
  question->timer.start(kHedgeDelay, [this, question] { on_slow(question); });
  const auto on_message = [this, question](std::string_view bytes) {
    question->stream.close();
    on_outcome(question, decode_kad(bytes));
  };
  const auto on_end = [this, question] { on_outcome(question, std::nullopt); };
  question->stream = host_.open(peer, kKadProtocol,
                                {.on_message = on_message,
                                 .max_message_bytes = kMaxKadMessageBytes,
                                 .on_end = on_end,
                                 .on_error = [on_end](const Error& /*error*/) { on_end(); }});
  // If this fails, so does the question, by an event or by its timer.
  static_cast<void>(
      question->stream.write_message(encode_kad({.key = std::string(target.bytes())})));
}

void PeerRouting::on_slow(QuestionRef question) {
  question->timer.start(kTimeout, [this, question] { on_outcome(question, std::nullopt); });
  const auto found = searches_.find(question->target);
  if (found == searches_.end()) return;
  found->second.lookup.slow(question->asked);
  found->second.referrer.reset();
  advance(question->target);
  start_queued();
}

void PeerRouting::on_outcome(QuestionRef question, const std::optional<KadMessage>& reply) {
  const PeerId asked = question->asked;
  const PeerId target = question->target;
  const Link link = question->stream.link();
  questions_.erase(question);
  if (--asking_[asked] == 0) asking_.erase(asked);
  if (!reply) table_.erase(asked);

  std::vector<PeerId> located;
  const auto found = searches_.find(target);
  for (const auto& [peer, addresses] : reply ? reply->peers : std::vector<KadPeer>()) {
    if (peer == host_.id() || addresses.empty()) continue;
    host_.address_book().add_unverified(peer, addresses, link);
    // One reply often settles many searches, as after joining a swarm.
    if (searches_.contains(peer) && host_.address_book().contains(peer)) located.push_back(peer);
    if (found != searches_.end() && peer != target) found->second.lookup.offer(contact_of(peer));
  }
  if (found != searches_.end()) {
    reply ? found->second.lookup.answered(contact_of(asked)) : found->second.lookup.failed(asked);
    found->second.referrer.reset();
  }
  for (const PeerId& peer : located) finish(peer);
  advance(target);
  start_queued();
}

void PeerRouting::finish(PeerId target) {
  const auto search = searches_.extract(target);
  if (!search) return;
  if (search.mapped().is_started) --running_;
  for (const Found& done : search.mapped().waiters) done(host_.address_book().addresses(target));
}

}  // namespace hivekad::net
