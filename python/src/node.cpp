// Starting and stopping a node, and what it says about itself.

#include "node.hpp"

#include <hivekad/key_files.hpp>

#include "call.hpp"

namespace hivekad::python {
namespace {

nb::object start_node(Arg given) {
  const NodeOptions options = to_node_options(given);
  if (!options.data_dir.empty()) claim_disk();
  return handle_of(without_gil([&] {
    // A new key is one that hivemind can read too.
    if (!options.identity_file.empty()) {
      load_or_create_identity(options.identity_file, KeyType::rsa).value();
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
  return call_package("_results", "status_of", now.healthy, name_of(reachability), now.peers,
                      now.records, now.bytes, text_of(now.problem), text_of(now.storage_problem));
}

nb::dict dict_of(const Histogram& histogram) {
  nb::dict result;
  result["count"] = histogram.count();
  result["total_seconds"] = histogram.total_seconds;
  result["bounds"] = to_python(List(Histogram::kBounds.begin(), Histogram::kBounds.end()));
  result["buckets"] = to_python(List(histogram.buckets.begin(), histogram.buckets.end()));
  return result;
}

nb::object metrics(const NodeHandle& self) {
  const Metrics now = without_gil([&node = *self.get()] { return node.metrics(); });
  nb::dict result;
  for (const auto& [name, kind] :
       {std::pair("ping", now.ping), {"find", now.find}, {"put", now.put}}) {
    nb::dict requests;
    requests["served"] = dict_of(kind.served);
    requests["answered"] = dict_of(kind.answered);
    requests["timed_out"] = kind.timed_out;
    requests["failed"] = kind.failed;
    result[name] = requests;
  }
  nb::dict verdicts;
  for (std::size_t i = 0; i < now.verdicts.size(); ++i) {
    verdicts[text_of(to_string(static_cast<Verdict>(i)))] = now.verdicts.at(i);
  }
  result["verdicts"] = verdicts;
  result["store_read_failures"] = now.store_read_failures;
  result["internal_errors"] = now.internal_errors;
  result["peers_joined"] = now.peers_joined;
  result["peers_left"] = now.peers_left;
  result["bytes_received"] = now.bytes_received;
  result["bytes_sent"] = now.bytes_sent;
  return result;
}

nb::object peers(const NodeHandle& self) {
  return list_of(without_gil([&node = *self.get()] { return node.peers(); }), entry_of);
}

nb::object connections(const NodeHandle& self) {
  return list_of(without_gil([&node = *self.get()] { return node.connections(); }),
                 [](const Connection& one) {
                   return named("Connection", peer_of(one.peer_id), text_of(one.address),
                                text_of(to_string(one.path)));
                 });
}

}  // namespace

nb::object entry_of(const Peer& peer) {
  return named("Peer", peer_of(peer.peer_id), bytes_of(peer.node_id.bytes()),
               texts_of(peer.addresses));
}

void bind_node(nb::module_& module) {
  add(module, "start_node", start_node);

  nb::class_<NodeHandle> type(module, "Node");
  add(type, "join", [](const NodeHandle& self, Arg timeout) {
    Call call;
    self->async_join({to_timeout(timeout), call.token()}, call.finisher(as_none));
    return call;
  });
  add(type, "stop", [](const NodeHandle& self) {
    const auto records_left = [node = self.get()](bool /*has_stopped*/) {
      // This also ends the node's thread.
      const StopResult result = without_gil([&] { return node->stop(); });
      return nb::int_(result ? 0 : result.records_left);
    };
    return started([&, &node = *self.get()](const Call& call) {
      node.async_stop(std::bind_front(call.finisher(records_left), true));
    });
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
  add(type, "metrics", metrics);
  add(type, "peers", peers);
  add(type, "connections", connections);
  bind_records(module, type);
  bind_raw_records(type);
}

}  // namespace hivekad::python
