#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/node_options.hpp>

#include "dht/messages.hpp"
#include "net/nat/autonat.hpp"
#include "net/search/address_search.hpp"

namespace hivekad::tools {

/// What a node shows of itself to anybody who connects.
struct Sighting {
  net::PeerInfo info;
  bool is_native = false;
  /// Empty if it holds no records.
  std::optional<Id> node_id;
  Duration round_trip{};
  /// Seconds that its clock is ahead of ours, if it tells the time.
  std::optional<double> clock_offset;
};

/// Puts single questions to single nodes, in either dialect, without joining their swarm. Its calls
/// block, and any number of threads may make them.
class Prober {
 public:
  using Clock = std::chrono::steady_clock;

  /// Every call ends by the deadline.
  static Result<std::unique_ptr<Prober>> start(const NodeOptions& options, Duration timeout);
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;
  ~Prober();

  const std::vector<net::Multiaddr>& seeds() const { return seeds_; }
  Duration time_left() const { return deadline_ - Clock::now(); }

  Result<net::PeerInfo> connect(const net::Multiaddr& address);
  /// A peer that another has named.
  Result<net::PeerInfo> connect(const PeerId& peer);
  /// As far as others have said.
  std::vector<net::Multiaddr> addresses_of(const PeerId& peer);

  /// These need a connected peer.
  Result<Sighting> ping(const net::PeerInfo& peer);
  /// Its routing table, nearest to it first.
  Result<std::vector<dht::Contact>> contacts_of(const Sighting& node);
  Result<net::DialReport> ask_for_dial_back(const PeerId& peer);

 private:
  template <class T>
  using Done = std::function<void(Result<T>)>;
  /// Keeps a step's objects until the step has ended.
  using Held = std::shared_ptr<void>;

  Prober(const NodeOptions& options, Duration timeout);

  template <class T>
  Result<T> await(Duration timeout, const std::function<Held(Done<T>)>& begin);
  Result<net::PeerInfo> connect_to(const auto& target);
  Result<dht::Reply> ask(const net::PeerInfo& peer, const dht::Request::Body& body);
  Held ask_natively(const PeerId& peer, const dht::Request& request, const Done<dht::Reply>& done);

  const Duration request_timeout_;
  const Clock::time_point deadline_;
  std::vector<net::Multiaddr> seeds_;
  net::Loop loop_;
  std::unique_ptr<net::Host> host_;
  std::unique_ptr<net::AddressSearch> search_;
};

}  // namespace hivekad::tools
