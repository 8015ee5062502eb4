#include <new>

#include <hivekad/control_server.hpp>

#include "node.hpp"
#include "values.hpp"

namespace hivekad::python {
namespace {

using ControlHandle = Handle<ControlServer>;

void start(ControlHandle* self, const NodeHandle& node, Arg given) {
  const std::filesystem::path path = to_path(given, "path");
  new (self) ControlHandle(without_gil(
      [&, &host = *node.get()] { return share(ControlServer::start(host, path).value()); }));
}

}  // namespace

void bind_control(nb::module_& module) {
  nb::class_<ControlHandle> type(module, "ControlServer");
  type.def("__init__", start, nb::arg("node"), nb::arg("path").none());
  add(type, "sessions", [](const ControlHandle& self) {
    const auto now = without_gil([&server = *self.get()] { return server.sessions(); });
    return nb::make_tuple(now.open, now.total);
  });
  add(type, "close",
      [](const ControlHandle& self) { without_gil([&server = *self.get()] { server.close(); }); });
}

}  // namespace hivekad::python
