#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <hivekad/peer_id.hpp>

#include "net/multiaddr.hpp"

namespace hivekad::net {

/// How we are connected to the peer that addresses come from or go to. Loopback addresses mean
/// nothing on another machine, so they pass only over loopback. Our own user counts as loopback,
/// and so does a connection to another of this machine's addresses.
enum class Link { loopback, network };

/// The packed form of a list: each binary address, after its length as a varint.
std::string pack_addresses(std::span<const Multiaddr> addresses, Link to = Link::loopback);
/// Leaves out what it cannot read.
std::vector<Multiaddr> unpack_addresses(std::string_view packed);

/// The addresses at which peers may be dialled, without their final /p2p part. Unverified
/// addresses, which come from third parties, have separate limits, so they never displace an
/// address or a peer that we know at first hand.
class AddressBook {
 public:
  /// Addresses kept for one peer: those it gave, and those others gave.
  static constexpr std::size_t kMaxOwn = 16;
  static constexpr std::size_t kMaxUnverified = 32;
  /// A longer address is dropped.
  static constexpr std::size_t kMaxAddressBytes = 384;

  explicit AddressBook(std::size_t max_peers) : max_peers_(max_peers) {}

  /// Peers for which this is true are never evicted. It must not use the book.
  void pin_if(std::function<bool(const PeerId&)> pinned) { pinned_ = std::move(pinned); }

  /// Adds packed addresses that a third party gave. It allocates nothing if none is new.
  void add_unverified(const PeerId& peer, std::string_view packed, Link from);
  /// Sets the addresses that the peer itself gave, in place of earlier and unverified ones. Those
  /// on the IP address at which we see the peer go first, and private ones last.
  void set_own(const PeerId& peer, std::vector<Multiaddr> addresses, Link from,
               const Multiaddr& seen_at = {});
  /// The address at which we last reached the peer.
  void set_dialled(const PeerId& peer, const Multiaddr& address);
  void forget(const PeerId& peer);

  /// All of them, the most trusted first.
  std::vector<Multiaddr> addresses(const PeerId& peer) const;
  /// Returns the packed addresses to give other peers. Unverified ones are included only if we have
  /// nothing better. It is empty for an unknown peer, and valid until the book changes.
  std::string_view packed(const PeerId& peer, Link to) const;

  bool contains(const PeerId& peer) const { return entries_.contains(peer); }
  std::size_t size() const { return entries_.size(); }

 private:
  using Order = std::list<PeerId>;  // least recently mentioned first

  struct Entry {
    Multiaddr dialled;
    std::vector<Multiaddr> own;
    std::vector<Multiaddr> unverified;  // newest first
    std::string for_loopback;
    std::string for_network;
    Order* order = nullptr;
    Order::iterator place;

    bool has(std::string_view address) const;
    std::vector<Multiaddr> first_hand() const;
    void repack();
  };

  Entry& touch(const PeerId& peer, Order& order);
  void make_room(Order& order);

  std::size_t max_peers_;
  std::function<bool(const PeerId&)> pinned_;
  std::unordered_map<PeerId, Entry> entries_;
  Order met_;
  Order heard_of_;
};

}  // namespace hivekad::net
