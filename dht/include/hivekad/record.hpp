#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <hivekad/id.hpp>
#include <hivekad/time.hpp>

namespace hivekad {

/// The subkey field of a plain value: the msgpack of nil.
inline constexpr std::string_view kNoSubkey = "\xc0";

/// Ends a record's value before the record expires. A record has to expire later than the one that
/// it beats, so this is how a long-lived value is removed, or replaced by a short-lived one.
struct Cutoff {
  /// Readers see the value while the time is before this. It is 0 for a removal.
  UnixTime time = 0;
  /// The owner's, if the subkey has one. The value's own signature does not cover the cutoff.
  std::string signature;

  friend bool operator==(const Cutoff&, const Cutoff&) = default;
};

/// One value under a key, as holders see it. They never decode the value.
struct Record {
  Id key;
  /// The subkey's msgpack.
  std::string subkey{kNoSubkey};
  /// The value's msgpack, followed by its signature if it has one.
  std::string value;
  /// Holders keep the record while the time is before this.
  UnixTime expiration = 0;
  std::optional<Cutoff> cutoff;

  bool is_plain() const { return subkey == kNoSubkey; }
  /// A removal has the value None, which is what stock hivemind holders are given.
  bool is_removal() const { return cutoff && cutoff->time == 0; }
  /// Readers see the value while the time is before this.
  UnixTime ends() const { return cutoff ? cutoff->time : expiration; }

  friend bool operator==(const Record&, const Record&) = default;
};

/// Whether readers see that record of a Scan. They do not see a removal, nor a plain value that
/// subkeys have replaced.
bool is_listed(std::span<const Record> records, std::size_t index, UnixTime now);

/// What a holder made of a record. The numbers travel between nodes, so they never change.
enum class Verdict {
  stored = 0,       ///< Held now, or held already.
  superseded = 1,   ///< A value that expires later is there.
  conflict = 2,     ///< A different value with the same expiration is there.
  expired = 3,      ///< By the holder's clock, the expiration has passed.
  invalid = 4,      ///< It is malformed, or a validator said no.
  over_limit = 5,   ///< It would pass one of the holder's bounds.
  failed = 6,       ///< The holder could not write it, or did not answer.
  unexplained = 7,  ///< Refused by a stock hivemind peer, which gives no reasons.
};

/// The enumerator's name, such as "superseded".
std::string_view to_string(Verdict verdict);

/// A verdict, and what more there is to say of a refusal.
struct Receipt {
  Verdict verdict = Verdict::stored;
  std::string detail;
  /// For `over_limit`: the bound is on the record or its key, so waiting for room will not help.
  bool is_final = false;
};

}  // namespace hivekad
