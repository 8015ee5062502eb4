// Starting and stopping a node, and what it says about itself.

#include "node.hpp"

#include "call.hpp"
#include "core/keys.hpp"

namespace hivekad::python {
namespace {

nb::object start(Arg given) {
  const NodeOptions options = to_node_options(given);
  if (!options.data_dir.empty()) claim_disk();
  return handle_of(without_gil([&] {
    // A new key is one that hivemind can read too.
    if (!options.identity_file.empty()) {
      load_or_create_key(options.identity_file, KeyType::rsa).value();
    }
    return share(Node::start(options).value());
  }));
}

const char* name_of(Reachability reachability) {
  switch (reachability) {
    case Reachability::direct:
      return "direct";
    case Reachability::relayed:
      return "relayed";
    case Reachability::unreachable:
      return "unreachable";
    case Reachability::unknown:
      break;
  }
  return "unknown";
}

nb::object status(const NodeHandle& self) {
  const auto [now, reachability] =
      without_gil([&node = *self.get()] { return std::pair(node.status(), node.reachability()); });
  return named("Status", now.healthy, name_of(reachability), now.peers, now.records, now.bytes);
}

nb::object peers(const NodeHandle& self) {
  return list_of(without_gil([&node = *self.get()] { return node.peers(); }), [](const Peer& peer) {
    return named("Peer", peer_of(peer.peer_id), bytes_of(peer.node_id.bytes()),
                 texts_of(peer.addresses));
  });
}

}  // namespace

void bind_node(nb::module_& module) {
  add(module, "start_node", start);

  nb::class_<NodeHandle> type(module, "Node");
  add(type, "join", [](const NodeHandle& self, Arg timeout) {
    Call call;
    self->async_join({to_timeout(timeout)}, call.finisher(as_none));
    return call;
  });
  add(type, "stop", [](const NodeHandle& self) {
    return Call::in_background(
        [node = self.get()](const auto& /*stop*/) { return node->stop(); },
        [](const StopResult& result) { return nb::int_(result ? 0 : result.records_left); });
  });
  add(type, "add_validator", [](const NodeHandle& self, Arg given) {
    require_may_wait();
    const Validator validator = to_validator(given);
    without_gil([&, &node = *self.get()] { node.add_validator(validator); });
  });
  add(type, "peer_id", [](const NodeHandle& self) { return peer_of(self->peer_id()); });
  add(type, "addresses", [](const NodeHandle& self) {
    return texts_of(without_gil([&node = *self.get()] { return node.addresses(); }));
  });
  add(type, "status", status);
  add(type, "peers", peers);
  bind_records(module, type);
}

}  // namespace hivekad::python
