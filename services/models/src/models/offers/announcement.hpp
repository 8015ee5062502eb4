#pragma once

#include <vector>

#include <hivekad/endpoint.hpp>

#include "models/offers/offer.hpp"

namespace hivekad::models {

/// Keeps one holder's offer in the DHT. Its calls block, and are for one thread at a time.
class Announcement {
 public:
  /// The holder's id and addresses are filled in from the node.
  Announcement(Node& node, Offer offer, Duration ttl);
  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;
  /// Withdraws the offer, and waits at most two seconds for that.
  ~Announcement();

  /// Stores the offer, unless it is stored with the addresses that the node has now.
  Result<> store(const CallOptions& options);
  /// Fails if one of its records has expired without a renewal. Call it many times in each `ttl`.
  Result<> check();

 private:
  struct Entry {
    Lease lease;
    UnixTime good_until = 0;
  };

  std::vector<Write> writes_for(const Offer& offer) const;

  Node node_;
  Offer offer_;
  Duration ttl_;
  Endpoint endpoint_;
  /// In the order of writes_for().
  std::vector<Entry> entries_;
};

}  // namespace hivekad::models
