#include "common/node_flags.hpp"

#include <fmt/format.h>

#include <hivekad/address.hpp>
#include <hivekad/text.hpp>

#include "common/units.hpp"

namespace hivekad::tools {
namespace {

/// Also takes an address that ends in the id, since that is what dhtnode prints.
Result<PeerId> parse_peer_id(std::string_view text) {
  if (const auto address = Address::parse(trim(text)); address && address->peer) {
    return *address->peer;
  }
  return PeerId::parse(trim(text));
}

/// Also takes "PORT" and ":PORT", for that port on all interfaces.
Result<std::vector<std::string>> parse_listen_address(std::string_view text) {
  std::string_view port = trim(text);
  if (port == kListenAuto) return std::vector<std::string>{kListenAuto};
  if (port.starts_with(':')) port.remove_prefix(1);
  if (port.empty() || port.find_first_not_of("0123456789") != port.npos) {
    const auto address = parse_address(text);
    if (!address) return address.error();
    return std::vector{*address};
  }
  const auto number = parse_count(port, 0, 65535);
  if (!number) return number.error().within("bad port");
  return everywhere(*number);
}

}  // namespace

std::vector<std::string> everywhere(std::size_t port) {
  return {fmt::format("/ip4/0.0.0.0/tcp/{}", port), fmt::format("/ip6/::/tcp/{}", port)};
}

Options auto_relay_options(RelayOptions& relay) {
  return {
      {"--use-auto-relay", "", "If peers cannot dial this node, be reached through relays",
       into(relay.auto_relay, parse_bool)},
      {.name = "--relay",
       .value_name = "ADDR",
       .help = "A relay to try first; implies --use-auto-relay",
       .set = onto(relay.relays, parse_address),
       .repeatable = true},
  };
}

Option relay_service_option(RelayOptions& relay) {
  return {"--relay-service", "", "Relay for peers that cannot be dialled",
          into(relay.serve, parse_bool)};
}

Option identity_option(NodeOptions& node) {
  return {"--identity", "FILE",
          "A libp2p key file, made if missing, for a swarm with an allow list (a new identity)",
          into(node.identity_file, parse_path)};
}

Options address_options(NodeOptions& node, std::string_view usual) {
  const auto add_listen = [&node](const std::string& text) -> Result<> {
    const auto addresses = parse_listen_address(text);
    if (!addresses) return addresses.error();
    node.listen.insert(node.listen.end(), addresses->begin(), addresses->end());
    return {};
  };
  return {
      {.name = "--listen",
       .value_name = "ADDR",
       .help = fmt::format("A multiaddr, HOST:PORT or PORT to listen on ({})", usual),
       .set = add_listen,
       .repeatable = true,
       .list_name = "--host_maddrs"},
      {.name = "--announce",
       .value_name = "ADDR",
       .help = "What to tell peers instead, as behind a forwarded port",
       .set = onto(node.announce, parse_address),
       .repeatable = true,
       .list_name = "--announce_maddrs"},
  };
}

Options node_flags(NodeOptions& node) {
  const auto parse_replicas = [](std::string_view text) { return parse_count(text, 1, 20); };
  return {
      {.name = "--peer",
       .value_name = "ADDR",
       .help = "A node to join through: a multiaddr or HOST:PORT (else HIVEKAD_PEERS)",
       .set = onto(node.initial_peers, parse_address),
       .repeatable = true,
       .environment = "HIVEKAD_PEERS"},
      {.name = "--swarm-key",
       .value_name = "FILE",
       .help = "Talk only to holders of this key (else HIVEKAD_SWARM_KEY_FILE)",
       .set = into(node.swarm_key_file, parse_node_path),
       .environment = "HIVEKAD_SWARM_KEY_FILE"},
      {.name = "--allow",
       .value_name = "PEER_ID",
       .help = "Talk only to the peers named this way (anybody)",
       .set = onto(node.allowed_peers, parse_peer_id),
       .repeatable = true,
       .needs_item = true},
      {"--replicas", "N", "How many nodes hold each record; the same throughout a swarm (5)",
       into(node.replicas, parse_replicas)},
      {"--request-timeout", "DURATION", "How long one peer may take over one request (3s)",
       into(node.request_timeout, parse_duration)},
  };
}

Result<std::string> parse_address(std::string_view text) {
  const auto address = Address::parse(trim(text));
  if (!address) return address.error();
  return address->text;
}

}  // namespace hivekad::tools
