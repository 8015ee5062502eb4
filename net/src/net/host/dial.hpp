#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "net/host/context.hpp"
#include "net/host/handshake.hpp"
#include "net/io/resolver.hpp"

namespace hivekad::net {

/// Tries one peer's addresses, each a little after the last, until one gives a secured pipe.
/// Those through relays come last.
class Dial {
 public:
  /// Called once, never from inside a call to the dial. It must destroy the dial.
  using Done = std::function<void(Result<SecuredPipe>)>;

  /// An empty `peer` accepts whoever answers. `searching` is called when the dial begins to
  /// wait for other dials: those of a search, or that of a relay.
  Dial(Context& context, const PeerId& peer, Task searching, Done done);

  /// Those that it has seen already are left out.
  void add(const std::vector<Multiaddr>& addresses);
  /// Lets it ask HostEvents::find_addresses when the addresses run out.
  void allow_search();
  void start();
  bool started() const { return started_; }

 private:
  struct Candidate {
    Multiaddr given;
    /// What has come of that so far, with the peer that should be there, if that is known.
    Multiaddr address;
    bool may_use_listening_port = true;
  };
  /// A look-up or a handshake.
  struct Attempt {
    explicit Attempt(Loop& loop) : lookup_deadline(loop) {}
    Candidate candidate;
    std::optional<NameLookup> lookup;
    Timer lookup_deadline;
    std::optional<Handshake> handshake;
  };
  using AttemptRef = std::list<Attempt>::iterator;
  using Found = std::function<void(const std::vector<Multiaddr>&)>;
  enum class Search { forbidden, allowed, running, over };

  void advance();
  bool can_dial(const Multiaddr& address) const;
  void look_up(AttemptRef attempt, const std::string& name);
  void connect(AttemptRef attempt);
  void call_through_relay(AttemptRef attempt);
  void secure(AttemptRef attempt, std::unique_ptr<Pipe> pipe,
              std::function<void(const Error&)> on_failure);
  void give_up(AttemptRef attempt, const Error& why);
  void end(AttemptRef attempt);
  void search();
  Error summary() const;

  Context& context_;
  PeerId peer_;
  Task searching_;
  Done done_;
  std::set<Multiaddr> seen_;
  std::deque<Candidate> candidates_;
  std::list<Attempt> attempts_;
  std::vector<Error> failures_;
  Multiaddr undialable_;
  Search search_ = Search::forbidden;
  std::shared_ptr<Found> found_;  // the search holds it weakly
  bool started_ = false;
  Timer stagger_;
  Timer search_deadline_;
  Deferred advance_;
};

}  // namespace hivekad::net
