#include "net/address_book.hpp"

#include <algorithm>

#include "core/varint.hpp"

namespace hivekad::net {
namespace {

bool holds(const std::vector<Multiaddr>& list, std::string_view bytes) {
  return std::ranges::any_of(list, [&](const Multiaddr& held) { return held.bytes() == bytes; });
}

bool acceptable(const Multiaddr& address, Link from) {
  return !address.empty() && address.bytes().size() <= AddressBook::kMaxAddressBytes &&
         !address.is_unspecified() && (from == Link::loopback || !address.is_loopback());
}

}  // namespace

std::string pack_addresses(std::span<const Multiaddr> addresses, Link to) {
  std::string packed;
  for (const Multiaddr& address : addresses) {
    const bool is_local = address.is_loopback() || address.has_zone();
    if (to == Link::loopback || !is_local) append_prefixed(packed, address.bytes());
  }
  return packed;
}

std::vector<Multiaddr> unpack_addresses(std::string_view packed) {
  std::vector<Multiaddr> addresses;
  while (const auto bytes = take_prefixed(packed)) {
    if (auto address = Multiaddr::from_bytes(*bytes)) addresses.push_back(std::move(*address));
  }
  return addresses;
}

bool AddressBook::Entry::has(std::string_view address) const {
  return dialled.bytes() == address || holds(own, address) || holds(unverified, address);
}

std::vector<Multiaddr> AddressBook::Entry::first_hand() const {
  std::vector<Multiaddr> list = own;
  if (!dialled.empty()) {
    std::erase(list, dialled);
    list.insert(list.begin(), dialled);
  }
  return list;
}

void AddressBook::Entry::repack() {
  const std::vector<Multiaddr> best = first_hand();
  const auto pack_for = [&](Link to) {
    std::string packed = pack_addresses(best, to);
    return packed.empty() ? pack_addresses(unverified, to) : packed;
  };
  for_loopback = pack_for(Link::loopback);
  for_network = pack_for(Link::network);
}

void AddressBook::add_unverified(const PeerId& peer, std::string_view packed, Link from) {
  const auto found = entries_.find(peer);
  Entry* known = found == entries_.end() ? nullptr : &found->second;
  if (known != nullptr) {
    known->order->splice(known->order->end(), *known->order, known->place);
    if (packed == known->for_loopback) return;
  }
  std::vector<Multiaddr> fresh;
  for (std::size_t read = 0; read < 2 * kMaxUnverified && fresh.size() < kMaxUnverified; ++read) {
    const auto bytes = take_prefixed(packed);
    if (!bytes) break;
    if (known != nullptr && known->has(*bytes)) continue;
    const auto parsed = Multiaddr::from_bytes(*bytes);
    if (!parsed) continue;
    Multiaddr address = parsed->without_peer();
    if (!acceptable(address, from) || holds(fresh, address.bytes())) continue;
    if (known == nullptr || !known->has(address.bytes())) fresh.push_back(std::move(address));
  }
  if (fresh.empty()) return;
  Entry& entry = known != nullptr ? *known : touch(peer, heard_of_);
  entry.unverified.insert(entry.unverified.begin(), fresh.begin(), fresh.end());
  entry.unverified.resize(std::min(entry.unverified.size(), kMaxUnverified));
  entry.repack();
}

void AddressBook::set_own(const PeerId& peer, std::vector<Multiaddr> addresses, Link from,
                          const Multiaddr& seen_at) {
  // A host may list dozens of container bridges before the address that leads to it.
  if (!seen_at.empty()) {
    std::ranges::stable_sort(addresses, {}, [&](const Multiaddr& address) {
      return std::pair(address.ip() != seen_at.ip(), address.is_private() && !address.is_circuit());
    });
  }
  std::vector<Multiaddr> own;
  for (const Multiaddr& given : addresses) {
    Multiaddr address = given.without_peer();
    if (acceptable(address, from) && !holds(own, address.bytes()))
      own.push_back(std::move(address));
    if (own.size() == kMaxOwn) break;
  }
  // Clients listen nowhere, and take no room.
  if (own.empty() && !contains(peer)) return;
  Entry& entry = touch(peer, met_);
  if (!own.empty()) entry.unverified.clear();
  entry.own = std::move(own);
  entry.repack();
}

void AddressBook::set_dialled(const PeerId& peer, const Multiaddr& address) {
  Multiaddr dialled = address.without_peer();
  if (!acceptable(dialled, Link::loopback)) return;
  Entry& entry = touch(peer, met_);
  std::erase(entry.unverified, dialled);
  entry.dialled = std::move(dialled);
  entry.repack();
}

void AddressBook::forget(const PeerId& peer) {
  const auto found = entries_.find(peer);
  if (found == entries_.end()) return;
  found->second.order->erase(found->second.place);
  entries_.erase(found);
}

std::vector<Multiaddr> AddressBook::addresses(const PeerId& peer) const {
  const auto found = entries_.find(peer);
  if (found == entries_.end()) return {};
  std::vector<Multiaddr> list = found->second.first_hand();
  list.insert(list.end(), found->second.unverified.begin(), found->second.unverified.end());
  return list;
}

std::string_view AddressBook::packed(const PeerId& peer, Link to) const {
  const auto found = entries_.find(peer);
  if (found == entries_.end()) return {};
  return to == Link::loopback ? found->second.for_loopback : found->second.for_network;
}

AddressBook::Entry& AddressBook::touch(const PeerId& peer, Order& order) {
  Entry& entry = entries_[peer];
  if (entry.order != &order) make_room(order);
  if (entry.order == nullptr) {
    entry.place = order.insert(order.end(), peer);
  } else {
    order.splice(order.end(), *entry.order, entry.place);
  }
  entry.order = &order;
  return entry;
}

void AddressBook::make_room(Order& order) {
  // If all are pinned, the book grows: whoever pins them has a bound of its own.
  for (std::size_t left = order.size(); left > 0 && order.size() >= max_peers_; --left) {
    const PeerId oldest = order.front();
    if (pinned_ && pinned_(oldest)) {
      order.splice(order.end(), order, order.begin());
    } else {
      forget(oldest);
    }
  }
}

}  // namespace hivekad::net
