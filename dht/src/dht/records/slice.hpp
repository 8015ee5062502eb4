#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/store.hpp>

namespace hivekad::dht {

/// The part of a key that a reader asks its holders for. The default is the whole key. Every slice
/// includes the plain record, since one holder's floor may remove another holder's subkeys.
struct Slice {
  /// If not empty, a subkey field, and the slice has no other subkey.
  std::string subkey;
  /// If not empty, a subkey field, and the slice has only the subkeys that follow it.
  std::string start;
  /// If not 0, a page of the slice has at most this many records. It is at least 2.
  std::size_t limit = 0;

  bool is_whole() const { return is_from_first() && limit == 0; }
  /// Only such a slice can show that a key has no subkeys, and so reads as its plain value.
  bool is_from_first() const { return subkey.empty() && start.empty(); }

  /// Removes the records that are outside the slice. Stock peers and our first release send the
  /// whole key, whatever they are asked.
  void narrow(Page& page) const;
  /// Whether a holder whose page has got to this subkey field has sent a subkey of the slice, or
  /// has shown that it has none.
  bool is_reached_by(std::string_view last) const;
  /// Whether a reader of the slice sees anything in these records, which are all that it has.
  bool shows_any(const std::vector<Record>& records, UnixTime now) const;
};

/// A text by which subkey fields sort in the order of a Page. It is itself a field for the same
/// subkey. It is empty, and so comes first, for the plain value and for an unusable subkey.
std::string position_of(std::string_view subkey);

/// Removes the records that follow that position.
void cut_after(std::vector<Record>& records, std::string_view position);

}  // namespace hivekad::dht
