#pragma once

#include <string>
#include <string_view>

#include <hivekad/id.hpp>
#include <hivekad/time.hpp>

namespace hivekad {

/// The subkey field of a plain value: the msgpack of nil.
inline constexpr std::string_view kNoSubkey = "\xc0";

/// One value under a key, as holders see it. They never decode the value.
struct Record {
  Id key;
  /// The subkey's msgpack.
  std::string subkey{kNoSubkey};
  /// The value's msgpack, followed by its signature if it has one.
  std::string value;
  /// The record is live while the time is before this.
  UnixTime expiration = 0;

  bool is_plain() const { return subkey == kNoSubkey; }

  friend bool operator==(const Record&, const Record&) = default;
};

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
};

}  // namespace hivekad
