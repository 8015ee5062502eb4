#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/item.hpp>

#include "coordination/launcher_run.hpp"

// What the ranks of a barrier store and send. Each decode() gives nothing for any other value.

namespace hivekad::coordination {

using Life = std::int64_t;
using Digest = std::int64_t;

/// Whether a value may travel inside an arrival or an offer. Arrivals are read many times in a
/// round, so a larger value is stored apart, where each rank fetches it once.
bool is_small(const Value& value, std::int64_t size);

/// Where rank 0 takes offers.
struct GathererAddress {
  /// A random number, which is part of the handler's name.
  std::int64_t id = 0;
  std::vector<std::string> addresses;

  std::string handler() const;
};

/// A rank's entry into a round. Its subkey is the rank.
struct Arrival {
  std::int64_t size = 0;
  Bytes peer;
  /// Empty if it is stored apart.
  std::optional<Value> value;
  Life life = 0;
  /// The digest with which the rank left the previous round, if there was one.
  std::optional<Digest> digest;
  /// The digest of an earlier meeting at this key that was complete. This arrival overwrites part
  /// of the proof, so it tells the ranks that are still waiting there.
  std::optional<Digest> passed;
  LauncherRun run;
  /// Whether the rank has reached the gatherer, and would offer it the next round's value.
  bool can_offer = false;
  std::optional<GathererAddress> gatherer;

  Value encode() const;
  static std::optional<Arrival> decode(const Value& record);
};

/// Replaces the digest in the arrival that has the same life.
struct Confirmation {
  Life life = 0;
  Digest digest = 0;
  /// Whether the rank has seen all ranks claim the digest.
  bool has_left = false;

  static std::int64_t subkey_of(std::int64_t rank) { return -1 - rank; }
  Value encode() const { return List{life, digest, has_left}; }
  static std::optional<Confirmation> decode(const Value& record);
};

/// The value of the arrival that has the same life. Its subkey is the rank.
struct LargeValue {
  Life life = 0;
  Value value;

  Value encode() const { return List{life, value}; }
  static std::optional<LargeValue> decode(const Value& record);
};

/// A call to the gatherer. The reply is encode_values() of the round, or None.
struct Offer {
  struct Entry {
    std::int64_t rank = 0;
    Digest digest = 0;
    Value value;
  };

  std::uint64_t round = 0;
  /// Empty if the caller declines, and passes the round through the DHT.
  std::optional<Entry> entry;

  Value encode() const;
  static std::optional<Offer> decode(const Value& request);
};

Bytes encode_values(List values);
std::optional<std::vector<Value>> decode_values(const Value& encoded, std::int64_t size);

/// The process that holds a rank.
struct Occupant {
  Life life = 0;
  Bytes peer;
  LauncherRun run;
};

Bytes encode_occupants(const std::vector<Occupant>& occupants);

/// The one record of a gathered round, which stands for the arrivals of all ranks.
struct Outcome {
  Digest digest = 0;
  /// Both are by rank.
  std::vector<Value> values;
  std::vector<Occupant> occupants;
  /// By the gatherer's clock.
  UnixTime stored_at = 0;

  static Value subkey_of(Digest digest) { return Tuple(1, Value(digest)); }
  static Value encode(const Bytes& values, const Bytes& occupants, Duration ttl);
  static std::optional<Outcome> decode(const Item& item, std::int64_t size);
};

}  // namespace hivekad::coordination
