#pragma once

#include <hivekad/node.hpp>

#include "binding.hpp"
#include "interpreter.hpp"

namespace hivekad::python {

using NodeHandle = Handle<Node>;

/// From what _options.py makes of the arguments of DHT().
NodeOptions to_node_options(Arg given);
/// From a function, or a schema as _validators.py describes it.
Validator to_validator(Arg validator);

/// A Peer of the package.
nb::object entry_of(const Peer& peer);

void bind_raw_records(nb::class_<NodeHandle>& node);
void bind_records(nb::module_& module, nb::class_<NodeHandle>& node);

}  // namespace hivekad::python
