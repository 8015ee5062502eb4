#pragma once

#include <functional>
#include <vector>

#include "dht/search/query.hpp"

namespace hivekad::dht {

/// Finds the peers that belong in the routing table and are not in it yet.
class Refresher {
 public:
  explicit Refresher(Queries& queries)
      : queries_(queries),
        context_(queries.context),
        next_refresh_(context_.schedule),
        next_greeting_(context_.schedule) {}

  /// Our own id has just been looked up through a seed.
  void on_explored();
  void on_joined(const Contact& contact);

  /// Refreshes soon, and then less and less often.
  void start_over();
  void stop();

 private:
  void plan_refresh();
  void refresh();
  void fill_far_buckets();
  void greet(const Contact& neighbour);
  /// `done` gets those worth a request, which is none if the peer does not answer.
  void ask_for_neighbours(const PeerId& peer, const Id& place,
                          std::function<void(std::vector<Contact>)> done);
  bool is_early() const;
  bool is_neighbour(const Id& id) const;

  Queries& queries_;
  Context& context_;
  Alarm next_refresh_;
  Alarm next_greeting_;
  Duration interval_{};
  bool has_filled_ = false;
  bool is_stopped_ = false;
};

}  // namespace hivekad::dht
