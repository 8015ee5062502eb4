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

/// Hides a record's value from readers before the record expires. A new record wins only if it
/// expires later than the old one. So to remove a long-lived value, or to replace it with a
/// short-lived one, a writer stores a record that expires just after it and has an earlier cutoff.
struct Cutoff {
  /// Readers see the value until this time. It is 0 for a removal.
  UnixTime time = 0;
  /// The owner's signature, if the subkey has an owner. It is needed because the value's signature
  /// does not cover the cutoff.
  std::string signature;

  friend bool operator==(const Cutoff&, const Cutoff&) = default;
};

/// One value under a key, as its holders (the nodes that store the key's replicas) see it. They
/// never decode the value. A record with no subkey is called a plain value.
struct Record {
  Id key;
  /// The subkey's msgpack.
  std::string subkey{kNoSubkey};
  /// The value's msgpack, followed by its signature if it has one.
  std::string value;
  /// Holders keep the record until this time.
  UnixTime expiration = 0;
  std::optional<Cutoff> cutoff;

  bool is_plain() const { return subkey == kNoSubkey; }
  /// A removal has the value None. Stock (unmodified) hivemind holders are sent just that value.
  bool is_removal() const { return cutoff && cutoff->time == 0; }
  /// Returns the time until which readers see the value.
  UnixTime ends() const { return cutoff ? cutoff->time : expiration; }

  friend bool operator==(const Record&, const Record&) = default;
};

/// Whether readers see `records[index]`, where `records` come from a Scan. They do not see a
/// removal, nor a plain value that subkeys have replaced.
bool is_listed(std::span<const Record> records, std::size_t index, UnixTime now);

/// A holder's answer when it is sent a record. The numbers are on the wire, so they never change.
enum class Verdict {
  stored = 0,       ///< The holder stored it, or had it already.
  superseded = 1,   ///< The holder has a value that expires later.
  conflict = 2,     ///< The holder has a different value with the same expiration.
  expired = 3,      ///< By the holder's clock, the expiration has passed.
  invalid = 4,      ///< It is malformed, or a validator rejected it.
  over_limit = 5,   ///< It would exceed one of the holder's limits.
  failed = 6,       ///< The holder could not write it, or did not answer.
  unexplained = 7,  ///< Refused by a stock hivemind peer, which gives no reasons.
};

/// The enumerator's name, such as "superseded".
std::string_view to_string(Verdict verdict);

/// A verdict and, for a refusal, its reason.
struct Receipt {
  Verdict verdict = Verdict::stored;
  std::string detail;
  /// For `over_limit`: the limit is on the record or its key, so waiting for room will not help.
  bool is_final = false;
};

}  // namespace hivekad
