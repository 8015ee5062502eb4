#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <hivekad/limits.hpp>
#include <hivekad/log.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/time.hpp>
#include <hivekad/validators.hpp>

namespace boost::asio {
class io_context;
}

namespace hivekad {

/// Whether other nodes can open a connection to this one.
enum class Reachability {
  unknown,      ///< Nobody could tell yet, as on one machine. The node acts as if it were `direct`.
  direct,       ///< A peer on another machine has dialled it.
  relayed,      ///< Only through relays. It holds no records for others.
  unreachable,  ///< Not at all. It stores and reads, but holds no records for others.
};

/// A relay passes on connections, called circuits, to a node that cannot be dialled and has made a
/// reservation with it. It cannot read them.
struct RelayOptions {
  /// If false, the node neither relays for others, nor dials or is reached through relays.
  bool enabled = true;

  /// Relays for others, unless this node cannot be dialled itself.
  bool serve = true;

  /// Past these, a reservation or a circuit is refused. An IPv6 /64 counts as one IP address.
  std::size_t max_reservations = 256;
  std::size_t max_reservations_per_ip = 16;
  std::size_t max_circuits = 1024;
  std::size_t max_circuits_per_peer = 64;

  /// Past these a circuit is cut, and its peers have to dial again. Each way has its own bytes.
  Duration max_circuit_duration = std::chrono::minutes(30);
  std::uint64_t max_circuit_bytes = std::uint64_t{4} << 30;

  /// While this node cannot be dialled, it keeps reservations on two relays and announces them.
  bool auto_relay = false;

  /// Relays to try before the connected peers that offer to be one. Any implies `auto_relay`.
  std::vector<std::string> relays;
};

/// An address is a multiaddr, such as "/ip4/192.0.2.1/tcp/4001/p2p/12D3Koo...", or "HOST:PORT".
struct NodeOptions {
  /// Nodes to join through. One that answers is enough. With none, this node starts a swarm.
  std::vector<std::string> initial_peers;

  /// Where to accept connections. Port 0 picks a free one. An empty list implies `client_only`.
  std::vector<std::string> listen = {"/ip4/127.0.0.1/tcp/0"};

  /// What to tell peers instead of the listening addresses, as behind a forwarded port.
  std::vector<std::string> announce;

  /// Keeps the identity, the known peers, and the records (in "records"). Without it, all of that
  /// is in memory.
  std::filesystem::path data_dir;

  /// A libp2p key file, made if it is missing. It takes the place of the one in `data_dir`.
  std::filesystem::path identity_file;

  /// libp2p's key file for a private network, as `dhttool keygen` writes it. The node then talks
  /// only to peers that have the same key.
  std::filesystem::path swarm_key_file;
  /// Or the content of such a file.
  std::string swarm_key;

  /// Unless this is empty, the node dials, accepts and relays for these peers alone.
  std::vector<PeerId> allowed_peers;

  /// Stores and reads, but holds no records and enters nobody's routing table.
  bool client_only = false;

  /// Whether Node::start waits for the join, and fails if none of `initial_peers` answers.
  /// Otherwise it returns at once, and the node keeps trying.
  bool wait_for_join = true;

  /// How many nodes hold each record, from 1 to 20. Use the same number throughout a swarm.
  std::size_t replicas = 5;

  /// How long one peer may take over one request before it counts as dead. Lookups move past a
  /// slow peer much sooner.
  Duration request_timeout = std::chrono::seconds(3);

  StoreOptions storage;
  Limits limits;

  /// Checks on what the node stores, holds and reads, beside that of owners' signatures.
  std::vector<Validator> validators;

  /// The node signs each record that it stores whose subkey has the tag of one of these.
  std::vector<SigningKey> signing_keys;

  RelayOptions relay;

  /// `direct` or `unreachable` is taken as a fact. With `unknown`, the node asks its peers.
  Reachability reachability = Reachability::unknown;

  /// Called on the node's loop. Without a sink the node is silent.
  LogSink log;
  LogLevel log_level = LogLevel::info;

  /// Runs the node on this context, which must outlive it, instead of on a thread of its own. Any
  /// number of threads may run it, and any number of nodes share it. Node::start then does not wait
  /// for the join, since the context may not be running.
  boost::asio::io_context* io_context = nullptr;

  /// How long a stop may spend on handing the node's records to others.
  Duration stop_timeout = std::chrono::minutes(1);
};

/// The limits that a node would run with, with none left unset. Fails as Node::start would if they
/// make no sense.
Result<Limits> effective_limits(Limits limits, const StoreOptions& storage = {});

}  // namespace hivekad
