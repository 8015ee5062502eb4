#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <unordered_map>

#include "net/first_message.hpp"
#include "net/host.hpp"
#include "net/relay/messages.hpp"

namespace hivekad::net {

/// RelayOptions explains these, and has their defaults.
struct RelayLimits {
  std::size_t max_reservations;
  std::size_t max_reservations_per_ip;
  std::size_t max_circuits;
  std::size_t max_circuits_per_peer;
  CircuitLimit circuit;
  /// How long a reservation lasts unless it is renewed.
  Duration reservation_time = std::chrono::hours(1);
};

/// Relays for peers that cannot be dialled, while it lives. It never dials: a circuit leads only
/// to a peer that is connected and has a reservation. The host must outlive it.
class RelayService {
 public:
  RelayService(Loop& loop, Host& host, RelayLimits limits, Logger log);
  ~RelayService();

  std::size_t reservation_count() const { return reservations_.size(); }
  std::size_t circuit_count() const { return circuits_.size(); }

 private:
  struct Reservation {
    explicit Reservation(Loop& loop) : expiry(loop) {}
    std::string network;
    Host::Keep keep;
    Timer expiry;
  };
  struct End {
    PeerId peer;
    Stream stream;
    std::uint64_t bytes_sent = 0;
    bool has_ended = false;
  };
  struct Circuit {
    explicit Circuit(Loop& loop) : deadline(loop) {}
    std::array<End, 2> ends;  // the caller, and the peer that is called
    Timer deadline;
    Lifetime lifetime;
  };
  using CircuitRef = std::list<Circuit>::iterator;

  void serve(const RelayMessage& request, Stream stream);
  void reserve(Stream stream);
  void connect(Stream stream, const PeerId& target);
  void join(CircuitRef circuit, Stream called);
  void forward(CircuitRef circuit, End& from, End& to);
  void cut(CircuitRef circuit, std::string_view limit);
  std::size_t circuits_of(const PeerId& peer) const;
  void refuse(Stream stream, RelayStatus status, std::string_view limit, std::size_t value);

  Loop& loop_;
  Host& host_;
  const RelayLimits limits_;
  const Logger log_;
  std::unordered_map<PeerId, Reservation> reservations_;
  std::list<Circuit> circuits_;
  Clock::time_point quiet_until_;
  Lifetime lifetime_;
};

}  // namespace hivekad::net
