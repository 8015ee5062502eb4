#include "dhtnode/reports.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include <hivekad/address.hpp>

#include "common/units.hpp"

namespace hivekad::tools {
namespace {

/// Lowest for the address that most peers can dial. A name counts as public.
auto rank_of(const std::string& text) {
  const auto address = Address::parse(text).value();
  return std::tuple(address.host.empty(), address.is_loopback, address.is_private,
                    text.starts_with("/ip6/"));
}

std::string joined(const std::vector<std::string>& addresses) {
  std::string text;
  for (const std::string& address : addresses) text += " " + address;
  return text;
}

}  // namespace

void log_addresses(const std::vector<std::string>& addresses, const LogSink& log) {
  if (addresses.empty()) return;
  const auto best = rank_of(*std::ranges::min_element(addresses, {}, rank_of));
  std::vector<std::string> chosen = addresses;
  std::erase_if(chosen, [&](const std::string& address) { return rank_of(address) != best; });
  log(LogLevel::info,
      "Running a DHT instance. To connect other peers to this one, use --initial_peers" +
          joined(chosen));
  log(LogLevel::info, "Full list of visible multiaddresses:" + joined(addresses));
}

void warn_if_open(const NodeOptions& options, const LogSink& log) {
  const bool is_private = !options.swarm_key_file.empty() || !options.allowed_peers.empty();
  const bool is_local = std::ranges::all_of(options.listen, [](const std::string& text) {
    const auto address = Address::parse(text);
    return address && (address->is_loopback || address->host == "localhost");
  });
  if (is_private || is_local) return;
  log(LogLevel::warning,
      fmt::format("anybody who can reach this node can read and write its records{}; "
                  "--swarm-key or --allow makes the swarm private",
                  options.relay.enabled && options.relay.serve ? ", and use it as a relay" : ""));
}

void log_status(const Status& status, const LogSink& log) {
  log(status.healthy ? LogLevel::info : LogLevel::warning,
      fmt::format("{} DHT nodes (including this one) are in the local routing table{}",
                  status.peers + 1, status.healthy ? "" : ": no peer answers"));
  log(LogLevel::info, fmt::format("Local storage contains {} records in {}", status.records,
                                  format_size(status.bytes)));
}

}  // namespace hivekad::tools
