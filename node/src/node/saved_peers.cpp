#include "node/saved_peers.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

namespace hivekad::node {
namespace {

constexpr std::size_t kMaxPeers = 48;
constexpr Duration kSaveDelay = std::chrono::milliseconds(500);

}  // namespace

SavedPeers::SavedPeers(net::Loop& loop, net::AddressBook& book, DataDir folder, Logger log)
    : book_(book), folder_(std::move(folder)), log_(std::move(log)), next_save_(loop) {
  std::map<PeerId, std::vector<net::Multiaddr>> addresses;
  for (const net::Multiaddr& address : folder_.load(DataDir::kPeers)) {
    const auto peer = address.peer();
    if (!peer) continue;
    if (!contains(*peer) && peers_.size() < kMaxPeers) peers_.push_back(*peer);
    addresses[*peer].push_back(address.without_peer());
  }
  for (const PeerId& peer : peers_) book_.set_own(peer, addresses[peer], net::Link::loopback);
}

bool SavedPeers::contains(const PeerId& peer) const {
  return std::ranges::find(peers_, peer) != peers_.end();
}

void SavedPeers::add(const PeerId& peer, const std::function<bool(const PeerId&)>& is_present) {
  if (!folder_.exists() || contains(peer)) return;
  if (peers_.size() == kMaxPeers) {
    const auto absent = std::ranges::find_if_not(peers_, is_present);
    if (absent == peers_.end()) return;
    peers_.erase(absent);
  }
  peers_.push_back(peer);
  save_soon();
}

void SavedPeers::save_soon() {
  // A node that is killed before it has saved any peer would restart as a swarm of its own.
  if (!has_saved_any_ && !has_warned_) return save();
  if (!next_save_.pending()) next_save_.start(kSaveDelay, [this] { save(); });
}

void SavedPeers::flush() {
  if (next_save_.pending()) save();
}

void SavedPeers::save() {
  next_save_.cancel();
  std::vector<net::Multiaddr> lines;
  for (const PeerId& peer : peers_) {
    for (const auto& address : book_.addresses(peer)) lines.push_back(address.with_peer(peer));
  }
  const auto saved = folder_.save(DataDir::kPeers, lines);
  if (!saved && !has_warned_) {
    log_(LogLevel::warning, "cannot save the known peers: {}", saved.error().message);
  }
  has_warned_ = !saved;
  has_saved_any_ = has_saved_any_ || (saved && !lines.empty());
}

}  // namespace hivekad::node
