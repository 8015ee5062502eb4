#pragma once

#include <string>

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

}  // namespace hivekad
