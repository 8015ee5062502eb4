#pragma once

#include <cstddef>
#include <functional>
#include <map>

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
  };

  Requests(Context& context, Contacts& contacts) : context_(context), contacts_(contacts) {}

  /// No handler runs before this returns.
  void send(const PeerId& to, Request::Body body, Handlers handlers);

  void on_reply(const PeerId& from, RequestId id, Reply reply);

  /// It counts against the peer, unless that is there and said no, or the fault is our own.
  void on_failure(const PeerId& peer, RequestId id, const Error& error);

 private:
  struct Pending {
    explicit Pending(Schedule& schedule) : alarm(schedule) {}

    PeerId peer;
    std::size_t kind = 0;
    std::size_t answers = 0;
    Instant sent;
    Handlers handlers;
    Alarm alarm;
  };

  Duration hedge_delay(const PeerId& peer, const Request::Body& body) const;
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
};

}  // namespace hivekad::dht
