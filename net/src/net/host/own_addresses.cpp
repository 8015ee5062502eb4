#include "net/host/own_addresses.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "net/io/interfaces.hpp"

namespace hivekad::net {
namespace {

constexpr Duration kBetweenLooks = std::chrono::seconds(5);

Multiaddr with_port(const Multiaddr& address, std::uint16_t port) {
  TcpTarget target = address.tcp().value();
  target.port = port;
  return Multiaddr(target);
}

void add_if_new(std::vector<Multiaddr>& list, const Multiaddr& address) {
  if (std::ranges::count(list, address) == 0) list.push_back(address);
}

}  // namespace

void OwnAddresses::add_listener(const Multiaddr& bound) {
  bound_.push_back(bound);
  bound.is_unspecified() ? look_at_interfaces() : update();
}

void OwnAddresses::set_announced(std::vector<Multiaddr> addresses) {
  for (Multiaddr& address : addresses) address = address.without_peer();
  announced_ = std::move(addresses);
  update();
}

void OwnAddresses::set_discovered(std::vector<Multiaddr> addresses) {
  discovered_ = std::move(addresses);
  update();
}

void OwnAddresses::note_connection(const Multiaddr& local, const Multiaddr& remote) {
  if (local.empty() || local.is_loopback() || local.has_zone()) return;
  const Multiaddr interface = with_port(local, 0);
  if (local.ip() != remote.ip()) ++uses_[interface];
  if (has_ip(interfaces_, interface)) return update();
  // It counts even if the interfaces cannot be listed.
  interfaces_.insert(interfaces_.begin(), interface);
  look_at_interfaces();
}

std::optional<TcpTarget> OwnAddresses::origin_for(const TcpTarget& target) const {
  const auto is_ip4 = [](const Multiaddr& address) { return address.ip().size() == 4; };
  const auto is_public_ip4 = [&](const Multiaddr& address) {
    return is_ip4(address) && !address.is_private();
  };
  if (!is_public_ip4(Multiaddr(target)) || std::ranges::any_of(listening_, is_public_ip4)) {
    return std::nullopt;
  }
  // A dial from one particular interface might not find its way out.
  const auto listener = std::ranges::find_if(
      bound_, [&](const Multiaddr& bound) { return is_ip4(bound) && bound.is_unspecified(); });
  return listener == bound_.end() ? std::nullopt : listener->tcp();
}

void OwnAddresses::look_at_interfaces() {
  next_look_.start(kBetweenLooks, [this] { look_at_interfaces(); });
  if (auto listed = list_interfaces()) {
    interfaces_ = std::move(*listed);
    std::erase_if(uses_, [&](const auto& use) { return !has_ip(interfaces_, use.first); });
  } else {
    add_if_new(interfaces_, Multiaddr::parse("127.0.0.1:0").value());
  }
  update();
}

void OwnAddresses::update() {
  std::vector<Multiaddr> ranked = interfaces_;
  std::ranges::stable_sort(ranked, std::greater(), [&](const Multiaddr& interface) {
    const auto use = uses_.find(interface);
    // By powers of two, so that two busy interfaces do not keep changing places.
    return use == uses_.end() ? 0 : std::bit_floor(use->second);
  });
  listening_.clear();
  for (const Multiaddr& interface : ranked) {
    for (const Multiaddr& bound : bound_) {
      if (bound.is_unspecified() && bound.ip().size() == interface.ip().size()) {
        add_if_new(listening_, with_port(interface, bound.tcp()->port));
      }
    }
  }
  for (const Multiaddr& bound : bound_) {
    if (!bound.is_unspecified()) add_if_new(listening_, bound);
  }
  std::vector<Multiaddr> all = discovered_;
  for (const Multiaddr& address : configured()) add_if_new(all, address);
  if (std::exchange(all_, all) != all) changed_();
}

}  // namespace hivekad::net
