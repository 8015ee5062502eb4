#pragma once

#include <string>

#include <hivekad/record.hpp>
#include <hivekad/time.hpp>
#include <hivekad/value.hpp>

namespace hivekad {

/// One subkey of a dictionary, decoded.
struct Item {
  /// As it was stored, with the owner's tag if it has one.
  Value subkey;
  /// Without its signature.
  Value value;
  UnixTime expiration = 0;
  /// The fingerprint of the key that signed it, as SigningKey gives it. Empty if it has no owner.
  std::string owner;
  /// Only validators see a removal. Its value is None.
  bool is_removal = false;
};

/// Decodes a record, as from Node::scan. It does not check the signature. A field that is not
/// msgpack becomes Bytes.
Item to_item(const Record& record);

/// The "[owner:...]" in a subkey, or nothing if it has no owner.
std::string owner_tag_in(const Value& subkey);

/// Fails, as a store would, for a value that cannot be a subkey.
Result<> check_subkey(const Value& subkey);

}  // namespace hivekad
