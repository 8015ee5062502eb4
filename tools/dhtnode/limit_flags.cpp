#include "dhtnode/limit_flags.hpp"

#include <cstdint>

#include <fmt/format.h>

#include "common/units.hpp"

namespace hivekad::tools {

Options limit_flags(Limits& limits) {
  // The ranges depend on each other, so they are checked once all are known.
  const auto parse_number = [](std::string_view text) { return parse_count(text, 0, UINT32_MAX); };
  return {
      {"--max-value-bytes", "SIZE", "Bound on one value (8MiB)",
       into(limits.max_value_bytes, parse_size)},
      {"--max-subkey-bytes", "SIZE", "Bound on one subkey (16KiB)",
       into(limits.max_subkey_bytes, parse_size)},
      {"--max-depth", "N", "Bound on how deep a value or a subkey nests (128)",
       into(limits.max_depth, parse_number)},
      {"--max-lifetime", "DURATION", "Bound on how long a record lives (100 years)",
       into(limits.max_lifetime, parse_duration)},
      {"--max-message-bytes", "SIZE", "Bound on one request (--max-value-bytes and 4MiB)",
       into(limits.max_message_bytes, parse_size)},
      {"--max-connections", "N", "Bound on open connections (half of ulimit -n, at most 8192)",
       into(limits.max_connections, parse_number)},
      {"--max-handshakes", "N", "Bound on incoming connections still to be secured (128)",
       into(limits.max_handshakes, parse_number)},
      {"--max-streams", "N", "Bound on the streams of one connection (1024)",
       into(limits.max_streams, parse_number)},
      {"--max-queued-bytes", "SIZE", "Bound on what waits to be sent on one connection (32MiB)",
       into(limits.max_queued_bytes, parse_size)},
      {"--max-buffered-bytes", "SIZE",
       "Bound on what waits in memory, over all connections (128MiB)",
       into(limits.max_buffered_bytes, parse_size)},
      {"--max-subnet-contacts", "N", "Bound on one public subnet's contacts in a bucket (10)",
       into(limits.max_subnet_contacts, parse_number)},
      {"--max-watches", "N", "Bound on the watches that changes are pushed to (65536)",
       into(limits.max_watches, parse_number)},
  };
}

std::string describe_limit_flags(const Limits& limits) {
  std::string text;
  const auto add = [&](std::string_view name, std::optional<std::size_t> value) {
    if (value) text += fmt::format("{} = {}\n", name, *value);
  };
  add("max-value-bytes", limits.max_value_bytes);
  add("max-subkey-bytes", limits.max_subkey_bytes);
  add("max-depth", limits.max_depth);
  if (limits.max_lifetime != Limits().max_lifetime) {
    text += fmt::format("max-lifetime = {}s\n", to_seconds(limits.max_lifetime));
  }
  add("max-message-bytes", limits.max_message_bytes);
  add("max-connections", limits.max_connections);
  add("max-handshakes", limits.max_handshakes);
  add("max-streams", limits.max_streams);
  add("max-queued-bytes", limits.max_queued_bytes);
  add("max-buffered-bytes", limits.max_buffered_bytes);
  add("max-subnet-contacts", limits.max_subnet_contacts);
  add("max-watches", limits.max_watches);
  return text;
}

}  // namespace hivekad::tools
