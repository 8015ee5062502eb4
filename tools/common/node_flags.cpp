#include "common/node_flags.hpp"

#include "common/units.hpp"
#include "core/text.hpp"
#include "net/multiaddr.hpp"

namespace hivekad::tools {

Options node_flags(NodeOptions& node) {
  const auto parse_replicas = [](std::string_view text) { return parse_count(text, 1, 20); };
  return {
      {.name = "--peer",
       .value_name = "ADDR",
       .help = "A node to join through: a multiaddr or HOST:PORT (else HIVEKAD_PEERS)",
       .set = onto(node.initial_peers, parse_address),
       .repeatable = true,
       .environment = "HIVEKAD_PEERS"},
      {"--replicas", "N", "How many nodes hold each record; the same throughout a swarm (5)",
       into(node.replicas, parse_replicas)},
      {"--request-timeout", "DURATION", "How long one peer may take over one request (3s)",
       into(node.request_timeout, parse_duration)},
  };
}

Result<std::string> parse_address(std::string_view text) {
  const auto address = net::Multiaddr::parse(trim(text));
  if (!address) return address.error();
  return address->to_string();
}

}  // namespace hivekad::tools
