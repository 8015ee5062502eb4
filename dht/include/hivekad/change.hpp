#pragma once

#include <hivekad/item.hpp>

namespace hivekad {

/// A change to one subkey of a watched key, or to its plain value.
struct Change {
  enum class Kind {
    added,
    replaced,
    renewed,  ///< The same value, with a later expiration.
    gone,     ///< It expired or was removed, or the key changed between a plain value and a
              ///< dictionary.
  };

  Kind kind = Kind::added;
  /// The subkey is None for a plain value. For `gone`, this is the item's last state.
  Item item;
};

}  // namespace hivekad
