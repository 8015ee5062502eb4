// hivekad._native, which only the package itself uses. _native.pyi describes it.

#include <exception>

#include <hivekad/address.hpp>
#include <hivekad/key_files.hpp>
#include <hivekad/node.hpp>

#include "binding.hpp"
#include "values.hpp"

namespace hivekad::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Exception& error) {
    try {
      raise_error(to_string(error.code()), error.what());
    } catch (nb::python_error& raised) {
      // Making the exception runs Python code, in which a signal's handler may raise another.
      raised.restore();
    }
  }
}

void bind_values(nb::module_& module) {
  add(module, "version", [] { return text_of(version()); });
  add(module, "pack", [](Arg value) { return bytes_of(to_value(value).to_msgpack()); });
  add(module, "unpack", [](const nb::bytes& data) {
    return to_python(Value::from_msgpack({data.c_str(), data.size()}).value());
  });
  add(module, "key_id", [](Arg key) { return bytes_of(to_key_id(key).bytes()); });
  add(module, "parse_peer_id",
      [](Arg text) { return bytes_of(PeerId::parse(to_text(text, "a peer id"))->bytes()); });
  add(module, "print_peer_id", [](Arg data) {
    return text_of(PeerId::from_bytes(to_bytes(data, "a peer id"))->to_string());
  });
  add(module, "check_address",
      [](Arg text) { Address::parse(to_bytes(text, "an address")).value(); });
  add(module, "check_swarm_key_file",
      [](Arg path) { check_swarm_key_file(to_path(path, "path")).value(); });
}

}  // namespace
}  // namespace hivekad::python

NB_MODULE(_native, module) {
  using namespace hivekad::python;
  // Daemon threads may hold objects to the end.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bind_values(module);
  bind_interpreter(module);
  bind_calls(module);
  bind_validators(module);
  bind_node(module);
  bind_tensors(module);
  bind_averaging(module);
  bind_streams(module);
  bind_endpoint(module);
  bind_control(module);
  bind_coordination(module);
  bind_events(module);
  bind_models(module);
}
