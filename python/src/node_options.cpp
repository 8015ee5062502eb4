#include <map>
#include <optional>
#include <string>

#include <hivekad/errors.hpp>

#include "call.hpp"
#include "node.hpp"

namespace hivekad::python {
namespace {

using Setter = std::function<void(Arg, const char*)>;

Setter into(auto& count) {
  return [&count](Arg value, const char* name) { count = to_count(value, name); };
}

Setter into(Duration& duration) {
  return [&duration](Arg value, const char* name) { duration = to_duration(value, name); };
}

void read_limits(Arg given, NodeOptions& options) {
  Limits& limits = options.limits;
  StoreOptions& storage = options.storage;
  RelayOptions& relay = options.relay;
  const std::map<std::string, Setter> setters = {
      {"max_value_bytes", into(limits.max_value_bytes)},
      {"max_subkey_bytes", into(limits.max_subkey_bytes)},
      {"max_depth", into(limits.max_depth)},
      {"max_lifetime", into(limits.max_lifetime)},
      {"max_message_bytes", into(limits.max_message_bytes)},
      {"max_connections", into(limits.max_connections)},
      {"max_handshakes", into(limits.max_handshakes)},
      {"max_streams", into(limits.max_streams)},
      {"max_queued_bytes", into(limits.max_queued_bytes)},
      {"max_subnet_contacts", into(limits.max_subnet_contacts)},
      {"max_watches", into(limits.max_watches)},
      {"max_buffered_bytes", into(limits.max_buffered_bytes)},
      {"max_bytes", into(storage.max_bytes)},
      {"max_writer_bytes", into(storage.max_writer_bytes)},
      {"max_subkeys", into(storage.max_subkeys)},
      {"max_key_bytes", into(storage.max_key_bytes)},
      {"cache_bytes", into(storage.cache_bytes)},
      {"max_reservations", into(relay.max_reservations)},
      {"max_reservations_per_ip", into(relay.max_reservations_per_ip)},
      {"max_circuits", into(relay.max_circuits)},
      {"max_circuits_per_peer", into(relay.max_circuits_per_peer)},
      {"max_circuit_duration", into(relay.max_circuit_duration)},
      {"max_circuit_bytes", into(relay.max_circuit_bytes)}};
  for (const auto [key, value] : nb::borrow<nb::dict>(given)) {
    const std::string name = to_text(key, "a limit's name");
    const auto setter = setters.find(name);
    if (setter == setters.end()) {
      std::string names;
      for (const auto& known : setters) names += (names.empty() ? "" : ", ") + known.first;
      throw Exception(
          fail(ErrorCode::invalid_argument, "there is no limit '{}', only: {}", name, names));
    }
    setter->second(value, name.c_str());
  }
}

/// The numbers of Python's logging module are 10, 20, 30 and 40.
int number_of(LogLevel level) {
  return 10 * (static_cast<int>(level) + 1);
}

LogLevel level_of(std::int64_t number) {
  for (const LogLevel level : {LogLevel::debug, LogLevel::info, LogLevel::warning}) {
    if (number <= number_of(level)) return level;
  }
  return LogLevel::error;
}

}  // namespace

NodeOptions to_node_options(Arg given) {
  const auto read = [&](auto convert, const char* name) { return convert(given[name], name); };
  NodeOptions options{
      .initial_peers = read(to_texts, "initial_peers"),
      .listen = read(to_texts, "host_maddrs"),
      .announce = read(to_texts, "announce_maddrs"),
      .data_dir = read(to_path, "data_dir"),
      .identity_file = read(to_path, "identity_path"),
      .swarm_key_file = read(to_path, "swarm_key_file"),
      .swarm_key = read(to_text, "swarm_key"),
      .client_only = to_flag(given["client_mode"]),
      .transport_only = to_flag(given["transport_only"]),
      // DHT() waits for the join itself, so that Ctrl-C can end that.
      .wait_for_join = false,
      .replicas = read(to_count, "num_replicas"),
      .request_timeout = read(to_duration, "wait_timeout"),
      .storage = {.sync = to_flag(given["sync"])},
      .relay = {.enabled = to_flag(given["use_relay"]),
                .serve = to_flag(given["relay_service"]),
                .auto_relay = to_flag(given["use_auto_relay"]),
                .relays = read(to_texts, "trusted_relays"),
                .hold_when_relayed = to_flag(given["hold_when_relayed"])},
      .log = [](LogLevel level, std::string_view line) { post_log(number_of(level), line); },
      .log_level = level_of(read(to_integer, "log_level")),
      .stop_timeout = read(to_duration, "stop_timeout"),
      .seed_retry = read(to_duration, "seed_retry")};
  if (const nb::object is_public = given["is_public"]; !is_public.is_none()) {
    options.reachability = to_flag(is_public) ? Reachability::direct : Reachability::unreachable;
  }
  for (const std::string& peer : read(to_texts, "allowed_peers")) {
    options.allowed_peers.push_back(PeerId::parse(peer).value());
  }
  for (const Arg validator : given["record_validators"]) {
    options.validators.push_back(to_validator(validator));
  }
  for (const Arg key : given["signing_keys"]) {
    options.signing_keys.push_back(nb::cast<const SigningKey&>(key));
  }
  read_limits(given["limits"], options);
  return options;
}

}  // namespace hivekad::python
