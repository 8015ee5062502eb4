#pragma once

#include <string>
#include <vector>

#include "dht/search/copies.hpp"
#include "dht/search/query.hpp"
#include "dht/search/rate_meter.hpp"

namespace hivekad::dht {

/// The part of a read that brings in each holder's copy. Holders answer with small records, and
/// with a digest of large ones. Those are fetched from one holder, and from others only if their
/// digests differ.
class Gather : public Query {
 protected:
  Gather(Queries& owner, std::vector<Id> keys, std::size_t width)
      : Query(owner, std::move(keys), width),
        meter_(context_.environment),
        next_lap_(context_.schedule) {}

  virtual Copies& copies_of(const Target& target) = 0;

  Find find_records_for(const Batch& batch) const;
  /// As on_answer(). It asks for whatever else is needed of that holder or of others.
  bool take_answer(Target& target, const Contact& from, const Batch& batch, Reply& reply,
                   std::size_t position);
  /// Returns whether there are records to wait for.
  bool fetch_outstanding(Target& target);
  void stop_fetching();

 private:
  void fetch(Target& target, Copies::Copy& copy, std::string after);
  void start_lap(const std::vector<PeerId>& senders);
  void end_lap();

  RateMeter meter_;
  Alarm next_lap_;
};

}  // namespace hivekad::dht
