#pragma once

#include <cstdint>

#include <nanobind/nanobind.h>

namespace hivekad::python {

/// What an object would take as a Value. It takes no memory to find out, so a list that holds one
/// list many times over can be refused before it is copied out.
struct ValueSize {
  /// The least that its msgpack has.
  std::uint64_t bytes = 0;
  std::uint64_t items = 0;
};

/// Stops once either count is past that of `enough`. What cannot be a Value is left to the
/// conversion.
ValueSize measure(nanobind::handle object, const ValueSize& enough);

}  // namespace hivekad::python
