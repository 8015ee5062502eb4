#pragma once

#include <limits>
#include <string>
#include <string_view>

#include <hivekad/record.hpp>
#include <hivekad/result.hpp>
#include <hivekad/store.hpp>

// The one rule that decides which records of a key survive.
//
// A key has a slot for its plain value and one for each subkey. In a slot the latest expiration
// wins, then the later cutoff, which beats none, and then the greater bytes. The plain value's
// expiration is also a floor: it removes the subkeys without an owner that do not outlast it. None
// of that depends on the order of arrival, or on the time. keep_visible() says what a key reads as.

namespace hivekad::dht {

inline constexpr UnixTime kNever = -std::numeric_limits<UnixTime>::infinity();

/// The msgpack of None.
inline constexpr std::string_view kNone = "\xc0";

/// Names a subkey field's slot: empty for the plain value. Subkeys that Python holds equal, such
/// as 1, 1.0 and True, share a slot. Fails for what stock peers cannot use as a subkey.
Result<std::string> slot_of(std::string_view subkey);

/// Whether the subkey field carries an owner's tag.
bool has_owner(std::string_view subkey);

/// Fails for a cutoff that no writer of ours would make, and that the rule could not order.
Result<> check_cutoff(const Record& record);

/// Whether a plain value that expires at `floor` removes this record.
bool is_under_floor(const Record& record, UnixTime floor);

/// What a key holds that bears on a new record. Expired records may be left in or out.
struct Rivals {
  const Record* in_slot = nullptr;
  /// The plain value's expiration.
  UnixTime floor = kNever;
  /// The latest expiration among the subkeys without an owner. Needed only for a plain record.
  UnixTime latest_subkey = kNever;
};

enum class Ruling {
  take,  ///< Put it in its slot; if it is plain, remove what is under the new floor.
  have,  ///< That very record is there.
  superseded,
  conflict,
};

Ruling judge(const Record& record, const Rivals& rivals, Arrival arrival);

/// What to tell the sender.
Verdict verdict_of(Ruling ruling);

}  // namespace hivekad::dht
