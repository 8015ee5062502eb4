#pragma once

#include <string>

#include <hivekad/record.hpp>
#include <hivekad/time.hpp>
#include <hivekad/value.hpp>

namespace hivekad {

/// One decoded entry of a dictionary: a subkey and its value.
struct Item {
  /// The subkey as it was stored, including any owner's tag.
  Value subkey;
  /// The value, without its signature.
  Value value;
  UnixTime expiration = 0;
  /// The SigningKey::fingerprint() of the key that signed the item. Empty if it has no owner.
  std::string owner;
  /// True for a request to remove the item, whose value is None. Only validators see these.
  bool is_removal = false;
};

/// Decodes a record, such as one from Node::scan, without checking its signature. A subkey or value
/// that is not msgpack becomes Bytes.
Item to_item(const Record& record);

/// Returns the "[owner:...]" tag in a subkey, or an empty string if it has none.
std::string owner_tag_in(const Value& subkey);

/// Fails with `invalid_argument`, as Node::store would, for a value that cannot be a subkey.
Result<> check_subkey(const Value& subkey);

}  // namespace hivekad
