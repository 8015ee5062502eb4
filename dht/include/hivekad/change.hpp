#pragma once

#include <hivekad/item.hpp>

namespace hivekad {

/// What became of one subkey of a watched key, or of its plain value.
struct Change {
  enum class Kind {
    added,
    replaced,
    renewed,  ///< The same value, with a later expiration.
    gone,     ///< It expired or was removed, or the key changed between a plain value and a
              ///< dictionary.
  };

  Kind kind = Kind::added;
  /// The subkey is None for a plain value. For what is gone, this is how it last was.
  Item item;
};

}  // namespace hivekad
