#include "dhtnode/relay_flags.hpp"

#include <fmt/format.h>

#include "common/node_flags.hpp"
#include "common/units.hpp"

namespace hivekad::tools {
namespace {

Result<bool> parse_opposite(std::string_view text) {
  const auto value = parse_bool(text);
  if (!value) return value.error();
  return !*value;
}

Result<std::size_t> parse_limit(std::string_view text) {
  return parse_count(text, 1, 1'000'000);
}

Result<Reachability> parse_reachability(std::string_view text) {
  constexpr Reachability kChoices[] = {Reachability::unknown, Reachability::direct,
                                       Reachability::unreachable};
  const auto index = parse_choice(text, {"auto", "direct", "unreachable"});
  if (!index) return index.error();
  return kChoices[*index];
}

std::string_view choice_of(Reachability assumed) {
  if (assumed == Reachability::unknown) return "auto";
  return assumed == Reachability::direct ? "direct" : "unreachable";
}

}  // namespace

Options relay_flags(NodeOptions& node) {
  RelayOptions& relay = node.relay;
  const Option reachability = {"--reachability", "STATE",
                               "direct or unreachable, instead of asking peers (auto)",
                               into(node.reachability, parse_reachability)};
  const Options serving = {
      {"--no-relay", "", "Neither relay for others, nor dial or be reached through relays",
       into(relay.enabled, parse_opposite)},
      {"--use_auto_relay", "", "hivemind's name for --use-auto-relay",
       into(relay.auto_relay, parse_bool)},
      {"--no_relay", "", "hivemind's name for --no-relay", into(relay.enabled, parse_opposite)},
      {"--no-relay-service", "", "Do not relay for others", into(relay.serve, parse_opposite)},
      {"--max-reservations", "N", "Bound on the peers that this node relays for (256)",
       into(relay.max_reservations, parse_limit)},
      {"--max-reservations-per-ip", "N", "Bound on those from one IP address (128)",
       into(relay.max_reservations_per_ip, parse_limit)},
      {"--max-circuits", "N", "Bound on the connections that it relays at once (1024)",
       into(relay.max_circuits, parse_limit)},
      {"--max-circuits-per-peer", "N", "Bound on those to or from one peer (64)",
       into(relay.max_circuits_per_peer, parse_limit)},
      {"--max-circuit-duration", "DURATION", "Bound on the life of one of them (30m)",
       into(relay.max_circuit_duration, parse_duration)},
      {"--max-circuit-bytes", "SIZE", "Bound on what it carries each way (4GiB)",
       into(relay.max_circuit_bytes, parse_size)},
  };
  return concat({{reachability}, auto_relay_options(relay), serving});
}

std::string describe_relay_flags(const NodeOptions& node) {
  const RelayOptions& relay = node.relay;
  std::string text;
  const auto add = [&](std::string_view name, const auto& value) {
    text += fmt::format("{} = {}\n", name, value);
  };
  add("reachability", choice_of(node.reachability));
  add("use-auto-relay", relay.auto_relay);
  for (const std::string& address : relay.relays) add("relay", address);
  add("no-relay", !relay.enabled);
  add("no-relay-service", !relay.serve);
  add("max-reservations", relay.max_reservations);
  add("max-reservations-per-ip", relay.max_reservations_per_ip);
  add("max-circuits", relay.max_circuits);
  add("max-circuits-per-peer", relay.max_circuits_per_peer);
  add("max-circuit-duration", fmt::format("{}s", to_seconds(relay.max_circuit_duration)));
  add("max-circuit-bytes", relay.max_circuit_bytes);
  return text;
}

}  // namespace hivekad::tools
