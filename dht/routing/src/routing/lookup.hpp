#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "routing/contact.hpp"
#include "routing/distance.hpp"

namespace hivekad::dht {

/// An iterative lookup of the `width` live peers nearest to a target. It is only a state machine:
/// its owner asks the peer that next() names, and reports the outcome.
template <class Point>
class Lookup {
 public:
  using Contact = BasicContact<Point>;

  enum class State {
    fresh,
    asked,
    slow,  ///< Asked and overdue. The lookup moves past it, but still takes its answer.
    answered,
    failed,
  };

  struct Candidate {
    Distance<Point> distance;
    Contact contact;
    State state = State::fresh;
  };

  enum class Progress {
    working,
    /// The nearest have answered, except slow ones whose places nobody was left to take.
    short_handed,
    done,
  };

  Lookup(const Point& target, std::size_t width) : target_(target), width_(width) {
    candidates_.reserve(kBucketSize + 1);
  }

  const Point& target() const { return target_; }
  std::size_t width() const { return width_; }
  void widen(std::size_t width) { width_ = width; }

  /// How many of the nearest peers are asked. Those beyond the width are not waited for.
  std::size_t reach() const { return std::max(width_, ahead_); }
  /// Asks that many already, so that widening the lookup later costs no round trip.
  void ask_ahead(std::size_t count) { ahead_ = count; }

  /// Nearest first.
  const std::vector<Candidate>& candidates() const { return candidates_; }

  /// Adds a contact that somebody named. One peer gets one place, so that it cannot crowd out
  /// the others by going under many ids.
  void offer(const Contact& contact) {
    const auto twin = locate(contact.peer);
    if (twin != candidates_.end() && twin->contact.id == contact.id) return;
    const auto gap = distance(target_, contact.id);
    // A routing table offers its contacts nearest first.
    const bool is_farthest = candidates_.empty() || candidates_.back().distance < gap;
    const auto place = is_farthest
                           ? candidates_.end()
                           : std::ranges::lower_bound(candidates_, gap, {}, &Candidate::distance);
    if (twin == candidates_.end()) {
      candidates_.insert(place, {gap, contact});
    } else if (twin->state == State::fresh && gap < twin->distance) {
      // Either id may be outdated. Asking will tell, so it is enough not to overlook the peer.
      *twin = {gap, contact};
      std::rotate(place, twin, twin + 1);
    }
  }

  /// Whom to ask now, if anybody, so that at most `parallelism` prompt answers are awaited.
  std::optional<Contact> next(std::size_t parallelism) {
    std::size_t counted = 0;
    std::size_t awaited = 0;
    Candidate* choice = nullptr;
    for (Candidate& candidate : candidates_) {
      if (!counts(candidate)) continue;
      if (candidate.state == State::asked) ++awaited;
      if (candidate.state == State::fresh && choice == nullptr) choice = &candidate;
      if (++counted == reach()) break;
    }
    if (choice == nullptr || awaited >= parallelism) return std::nullopt;
    choice->state = State::asked;
    return choice->contact;
  }

  /// The owner asks a candidate out of turn. Returns false if that has been asked already.
  bool asked(const PeerId& peer) {
    const auto known = locate(peer);
    if (known == candidates_.end() || known->state != State::fresh) return false;
    known->state = State::asked;
    return true;
  }

  /// The peer answered, under the id that it gives itself.
  void answered(const Contact& contact) {
    auto known = locate(contact.peer);
    if (known == candidates_.end() || known->contact.id != contact.id) {
      if (known != candidates_.end()) candidates_.erase(known);
      offer(contact);
      known = locate(contact.peer);
    }
    known->state = State::answered;
  }

  void slow(const PeerId& peer) {
    const auto known = locate(peer);
    if (known != candidates_.end() && known->state == State::asked) known->state = State::slow;
  }

  void failed(const PeerId& peer) {
    const auto known = locate(peer);
    if (known != candidates_.end()) known->state = State::failed;
  }

  /// The owner has taken its question back, and will ask the peer again.
  void withdrawn(const PeerId& peer) {
    const auto known = locate(peer);
    if (known != candidates_.end() && known->state != State::failed) known->state = State::fresh;
  }

  /// Starts over with the candidates found so far, to ask them something else.
  void restart() {
    for (Candidate& candidate : candidates_) {
      if (candidate.state != State::failed) candidate.state = State::fresh;
    }
  }

  Progress progress() const {
    std::size_t answered = 0;
    std::size_t slow = 0;
    for (const Candidate& candidate : candidates_) {
      if (candidate.state == State::failed) continue;
      if (candidate.state == State::slow) {
        ++slow;
      } else if (candidate.state != State::answered) {
        return Progress::working;
      } else if (++answered == width_) {
        break;
      }
    }
    if (slow == 0) return Progress::done;
    // When most of the nearest are slow, the answers of those behind them prove little.
    if (most_of_the_nearest_are_slow()) return Progress::working;
    return answered == width_ ? Progress::done : Progress::short_handed;
  }

  /// The nearest that have answered, at most `count`.
  std::vector<Contact> nearest_answered(std::size_t count) const {
    std::vector<Contact> contacts;
    for (const Candidate& candidate : candidates_) {
      if (contacts.size() == count) break;
      if (candidate.state == State::answered) contacts.push_back(candidate.contact);
    }
    return contacts;
  }

 private:
  static bool counts(const Candidate& candidate) {
    return candidate.state != State::failed && candidate.state != State::slow;
  }

  auto locate(const PeerId& peer) {
    return std::ranges::find_if(candidates_,
                                [&](const Candidate& known) { return known.contact.peer == peer; });
  }

  bool most_of_the_nearest_are_slow() const {
    std::size_t nearest = 0;
    std::size_t slow = 0;
    for (const Candidate& candidate : candidates_) {
      if (candidate.state == State::failed) continue;
      if (candidate.state == State::slow) ++slow;
      if (++nearest == width_) break;
    }
    return 2 * slow > nearest;
  }

  Point target_;
  std::size_t width_;
  std::size_t ahead_ = 0;
  std::vector<Candidate> candidates_;
};

}  // namespace hivekad::dht
