#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <vector>

#include "net/nat/autonat.hpp"
#include "net/nat/observer_scope.hpp"

namespace hivekad::net {

enum class Dialable { unknown, yes, no };

/// Finds out through AutoNAT whether others can dial us, one question at a time. Until a peer on
/// another machine is connected, it sets no timer and sends nothing.
class SelfCheck {
 public:
  /// `are_announced` says whether the user gave the host's addresses. `changed` is called when
  /// dialable(), confirmed() or is_in_doubt() has changed.
  SelfCheck(Loop& loop, Host& host, bool are_announced, Task changed);

  void on_identified(const PeerInfo& peer);
  void on_addresses_changed();

  /// Whether we seem to be behind a NAT, and the first check is still under way.
  bool is_in_doubt() const { return doubt_ == Doubt::open; }
  Dialable dialable() const { return dialable_; }
  /// Where a peer reached us, if that is none of our addresses and the user announced none.
  const Multiaddr& confirmed() const { return confirmed_; }

 private:
  enum class Doubt { none, open, over };

  const std::vector<Multiaddr>& interfaces() const { return host_.own_addresses().interfaces(); }
  void end_doubt();
  const PeerInfo* pick();
  void ask();
  void ask_in(Duration delay);
  void on_report(const DialReport& report, const Multiaddr& observed);
  void on_success(const Multiaddr& confirmed);
  void on_failure();
  bool was_dialled() const;
  void conclude(Dialable dialable, const Multiaddr& confirmed);
  bool is_new_address(const Multiaddr& reached, const Multiaddr& observed) const;

  Loop& loop_;
  Host& host_;
  std::vector<Multiaddr> addresses_;
  const bool are_announced_;
  const Task changed_;

  Dialable dialable_ = Dialable::unknown;
  Multiaddr confirmed_;
  Doubt doubt_ = Doubt::none;
  ObserverScope scope_ = ObserverScope::none;  // of the peers that are being asked
  std::set<PeerId> asked_;                     // since the last conclusion
  std::size_t failures_ = 0;                   // likewise
  unsigned fruitless_checks_ = 0;
  bool is_asking_ = false;
  Timer next_;
  Timer lapse_;
  Lifetime lifetime_;
};

}  // namespace hivekad::net
