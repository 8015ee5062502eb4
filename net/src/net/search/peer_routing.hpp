#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "net/host.hpp"
#include "net/search/kad_messages.hpp"
#include "routing/lookup.hpp"
#include "routing/table.hpp"

namespace hivekad::net {

/// A point of libp2p's own Kademlia: the SHA-256 of a peer id.
struct PeerKey {
  std::array<std::uint8_t, 32> octets{};

  static PeerKey of(std::string_view key);
  friend bool operator==(const PeerKey&, const PeerKey&) = default;
};

/// Finds peers' addresses by their ids through libp2p's Kademlia, and answers such searches.
/// hivemind's DHT names peers by id alone, so without this its nodes could not dial those whom
/// others name.
class PeerRouting {
 public:
  using Found = std::function<void(std::vector<Multiaddr>)>;

  PeerRouting(Loop& loop, Host& host);

  /// Starts answering, which also makes peers put us in their tables.
  void serve();

  /// `done` gets the addresses that the book has once the search is over. It may run at once.
  void find(const PeerId& peer, Found done);

  /// Whoever has just named a peer is the likeliest to know where it is, and is asked first.
  void note_referral(const PeerId& named, const PeerId& by);

  /// Looks up our own id, which makes us known to those who will be asked about us.
  void advertise() {
    find(host_.id(), [](const std::vector<Multiaddr>& /*addresses*/) {});
  }

  /// Whether a dial of this peer is the search's own, and so must not start another search.
  bool is_asking(const PeerId& peer) const { return asking_.contains(peer); }
  bool is_wanted(const PeerId& peer) const { return table_.find(peer) != nullptr; }

  void on_identified(const PeerInfo& peer);
  void on_disconnected(const PeerId& peer, Disconnect how);

 private:
  struct Search {
    dht::Lookup<PeerKey> lookup;
    std::vector<Found> waiters;
    std::size_t questions = 0;
    /// Until the referrer has answered or is slow, nobody else is asked.
    std::optional<PeerId> referrer;
    bool is_started = false;
  };

  /// One FIND_NODE under way. It outlives its search, so that a dead peer is still found out.
  struct Question {
    explicit Question(Loop& loop) : timer(loop) {}

    PeerId asked;
    PeerId target;
    Stream stream;
    Timer timer;
  };
  using QuestionRef = std::list<Question>::iterator;

  void accept(Stream stream);
  KadMessage answer(const KadMessage& request, const Stream& stream) const;

  void start_queued();
  void advance(const PeerId& target);
  void ask(const PeerId& peer, const PeerId& target);
  void on_slow(QuestionRef question);
  void on_outcome(QuestionRef question, const std::optional<KadMessage>& reply);
  void finish(PeerId target);

  Loop& loop_;
  Host& host_;
  dht::RoutingTable<PeerKey> table_;
  std::map<PeerId, Search> searches_;
  std::deque<PeerId> queued_;
  std::size_t running_ = 0;
  std::list<Question> questions_;
  std::unordered_map<PeerId, std::size_t> asking_;
  std::unordered_map<PeerId, PeerId> referrals_;
};

}  // namespace hivekad::net
