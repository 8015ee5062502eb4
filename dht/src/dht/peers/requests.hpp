#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>

#include "dht/peers/contacts.hpp"

namespace hivekad::dht {

/// The requests that await replies. It times them, and tells Contacts who is alive.
class Requests {
 public:
  struct Handlers {
    /// Called once. A reply is of the request's kind and length, and has a node id.
    std::function<void(Result<Reply>)> on_outcome;
    /// Called before that if the reply is overdue, judging by measured round trips.
    std::function<void()> on_slow;
    /// Called again and again while a bulk request is overdue, but its bytes are still moving.
    std::function<void()> on_progress;
    /// Lets a reply without a node id through.
    bool takes_any_sender = false;
  };

  Requests(Context& context, Contacts& contacts) : context_(context), contacts_(contacts) {}

  /// No handler runs before this returns.
  RequestId send(const PeerId& to, Request::Body body, Handlers handlers);
  /// No handler runs after this. It does nothing if the request is over.
  void cancel(RequestId id);

  /// How long a peer that is alive may take over a request that moves that many bytes.
  static Duration longest_wait(Duration request_timeout, std::uint64_t bytes);

  /// The shortest one yet. For a peer that has never answered, that of any peer, or zero.
  Duration round_trip_to(const PeerId& peer) const;
  /// Whether it is on this machine or its LAN, by the same measure.
  bool is_near(const PeerId& peer) const {
    return round_trip_to(peer) < std::chrono::milliseconds(1);
  }
  /// Whether the last large reply came so fast that hashing it would have cost more than sending
  /// it.
  bool is_link_very_fast() const { return is_link_very_fast_; }

  /// When the oldest overdue request to the peer was sent, if there is one.
  std::optional<Instant> overdue_since(const PeerId& peer) const;

  void on_reply(const PeerId& from, RequestId id, Reply reply);

  /// It counts against the peer, unless that is there and said no, or the fault is our own.
  void on_failure(const PeerId& peer, RequestId id, const Error& error);

 private:
  struct Pending {
    explicit Pending(Schedule& schedule) : alarm(schedule) {}

    PeerId peer;
    std::size_t kind = 0;
    std::size_t answers = 0;
    /// The size of the records that it moves, either way.
    std::size_t bytes = 0;
    Instant sent;
    Duration hedge_delay{};
    bool is_overdue = false;
    // For bulk: Environment::bytes_moved when it was sent and when that last grew, and the time.
    std::uint64_t first_count = 0;
    std::uint64_t last_count = 0;
    Instant last_moved;
    Handlers handlers;
    Alarm alarm;

    bool is_bulk() const { return bytes >= kBulkBytes; }
  };

  Duration hedge_delay(const PeerId& peer, std::size_t bytes) const;
  void note_progress(Pending& pending) const;
  bool has_taken_too_long(const Pending& pending) const;
  bool is_transferring(const PeerId& peer);
  void check_transfer(RequestId id);
  void on_slow(RequestId id);
  void on_silence(RequestId id);
  void fail_all(const PeerId& peer, const Error& error);
  void finish(RequestId id, Result<Reply> outcome);

  Context& context_;
  Contacts& contacts_;
  std::map<RequestId, Pending> pending_;
  RequestId last_id_ = 0;
  /// Over all peers, for those that have no history of their own.
  RoundTrips round_trips_;
  bool is_link_very_fast_ = false;
};

}  // namespace hivekad::dht
