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
  unknown,      ///< No peer could check yet, as on one machine. It is treated as `direct`.
  direct,       ///< A peer on another machine has dialled the node.
  relayed,      ///< Only through relays. By default the node holds no records for others.
  unreachable,  ///< Not at all. The node can store and read, but holds no records for others.
};

/// A relay forwards connections, called circuits, to a node that cannot be dialled and has made a
/// reservation with it. The relay cannot read the traffic.
struct RelayOptions {
  /// If false, the node neither relays for others, nor dials or is reached through relays.
  bool enabled = true;

  /// Whether to relay for others. A node that cannot be dialled itself never does.
  bool serve = false;

  /// A reservation or a circuit past these limits is refused. An IPv6 /64 counts as one IP address.
  std::size_t max_reservations = 256;
  std::size_t max_reservations_per_ip = 128;
  std::size_t max_circuits = 1024;
  std::size_t max_circuits_per_peer = 64;

  /// A circuit past these limits is cut, and its peers have to dial again. Each direction counts
  /// its own bytes.
  Duration max_circuit_duration = std::chrono::minutes(30);
  std::uint64_t max_circuit_bytes = std::uint64_t{4} << 30;

  /// If true, a node that cannot be dialled keeps reservations on two relays and announces them.
  /// A caller then tries to punch a hole to it, so that the relay carries only the first steps.
  bool auto_relay = false;

  /// Relays to try before the connected peers that offer to relay. Naming any implies `auto_relay`.
  std::vector<std::string> relays;

  /// If true, a node holds records for others while it is reached through a relay, even with an
  /// empty NodeOptions::listen. Stock hivemind does so. The relay then carries the DHT's traffic.
  bool hold_when_relayed = false;
};

/// In NodeOptions::listen, this makes a node listen where its swarm is: on a free port of loopback,
/// and once it has a seed or a contact on another machine, on all interfaces, over IPv4 and IPv6.
inline constexpr const char* kListenAuto = "auto";

/// An address is a multiaddr, such as "/ip4/192.0.2.1/tcp/4001/p2p/12D3Koo...", or "HOST:PORT".
struct NodeOptions {
  /// The seeds: nodes to join the swarm through. One that answers is enough. With none, this node
  /// starts a new swarm.
  std::vector<std::string> initial_peers;

  /// Where to accept connections. Port 0 picks a free one. An empty list implies `client_only`,
  /// unless RelayOptions::hold_when_relayed is set.
  std::vector<std::string> listen = {kListenAuto};

  /// Addresses to give peers instead of the listening ones, as when behind a forwarded port.
  std::vector<std::string> announce;

  /// A folder that keeps the identity, the known peers and the records (in "records") across
  /// restarts. Without it, all of them are kept in memory.
  std::filesystem::path data_dir;

  /// A libp2p private key file, created if it is missing. It overrides the identity in `data_dir`.
  std::filesystem::path identity_file;

  /// libp2p's key file for a private network, as `dhttool keygen` writes it. The node then talks
  /// only to peers that have the same key.
  std::filesystem::path swarm_key_file;
  /// The content of such a file, as an alternative to `swarm_key_file`.
  std::string swarm_key;

  /// If not empty, the node dials, accepts and relays for only these peers.
  std::vector<PeerId> allowed_peers;

  /// A client can store and read, but holds no records for others and is in no routing table.
  bool client_only = false;

  /// If true, the node takes no part in the DHT, and leaves the names of its handlers free for
  /// another implementation. It has calls, streams and relays, and finds peers by their ids. It has
  /// joined once a seed is connected. Its stores and reads fail with `unreachable`.
  bool transport_only = false;

  /// Whether Node::start waits for the join, and fails if none of `initial_peers` answers.
  /// Otherwise it returns at once, and the node keeps trying.
  bool wait_for_join = true;

  /// How many nodes hold each record, from 1 to 20. Use the same number throughout a swarm.
  std::size_t replicas = 5;

  /// A peer that takes longer than this to answer a request counts as dead. Lookups do not wait
  /// that long: they ask other peers as soon as a reply is overdue.
  Duration request_timeout = std::chrono::seconds(3);

  StoreOptions storage;
  Limits limits;

  /// Checks on every record that the node stores, holds or reads. Signatures are always checked.
  std::vector<Validator> validators;

  /// The node signs each record that it stores if the subkey has the owner tag of one of these.
  std::vector<SigningKey> signing_keys;

  RelayOptions relay;

  /// `direct` or `unreachable` is taken as a fact. With `unknown`, the node asks peers to dial it.
  Reachability reachability = Reachability::unknown;

  /// Called on the node's loop. Without a sink the node is silent.
  LogSink log;
  LogLevel log_level = LogLevel::info;

  /// If set, the node's loop runs on this context instead of on a thread of its own. The context
  /// must outlive the node. Any number of threads may run it, and any number of nodes may share it.
  /// Node::start then does not wait for the join, since the context may not be running.
  boost::asio::io_context* io_context = nullptr;

  /// How long a stop may spend on handing the node's records to others.
  Duration stop_timeout = std::chrono::minutes(1);

  /// The longest pause between tries at a seed that does not answer. A seed that restarts with no
  /// saved peers is alone until one of these tries reaches it.
  Duration seed_retry = std::chrono::seconds(30);
};

/// Returns the limits that a node would run with, with a value in every optional field. Fails as
/// Node::start would if one is out of range.
Result<Limits> effective_limits(Limits limits, const StoreOptions& storage = {});

}  // namespace hivekad
