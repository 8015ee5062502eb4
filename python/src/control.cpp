#include <new>

#include <hivekad/control_server.hpp>

#include "node.hpp"
#include "values.hpp"

namespace hivekad::python {
namespace {

using Self = Handle<ControlServer>;

void start(Self* self, const NodeHandle& node, Arg given) {
  const std::filesystem::path path = to_path(given, "path");
  new (self) Self(without_gil(
      [&, &host = *node.get()] { return share(ControlServer::start(host, path).value()); }));
}

}  // namespace

void bind_control(nb::module_& module) {
  nb::class_<Self> type(module, "ControlServer");
  type.def("__init__", start, nb::arg("node"), nb::arg("path").none());
  add(type, "sessions", [](const Self& self) {
    const auto now = without_gil([&server = *self.get()] { return server.sessions(); });
    return nb::make_tuple(now.open, now.total);
  });
  add(type, "close",
      [](const Self& self) { without_gil([&server = *self.get()] { server.close(); }); });
}

}  // namespace hivekad::python
