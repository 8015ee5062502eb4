#pragma once

#include <functional>
#include <list>
#include <memory>

#include <hivekad/node.hpp>

#include "dhtnode/admin/http_server.hpp"

namespace hivekad::tools::admin {

/// Serves /api/lookup, the one request that makes the node speak to its peers. It lives on the
/// server's thread, and may be destroyed while look-ups are under way.
class Lookups {
 public:
  Lookups(const HttpServer& server, Node& node) : server_(server), node_(node) {}

  void serve(const HttpRequest& request, const HttpServer::Respond& respond);

 private:
  struct Lookup;
  void read_value(Lookup& lookup);
  void give_up(Lookup& lookup, const Error& error);
  void finish(Lookup& lookup, const HttpResponse& response);
  template <class T>
  Node::Callback<T> resume(Lookup& lookup, std::function<void(Lookup&, const T&)> step);

  const HttpServer& server_;
  Node& node_;
  std::list<std::shared_ptr<Lookup>> under_way_;
};

}  // namespace hivekad::tools::admin
