// The commands that show nodes: status, peers and map.

#include <algorithm>
#include <cmath>
#include <future>
#include <map>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/units.hpp"
#include "dhttool/admin_client.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/inspect/census.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

Result<Sighting> sight(Probe& probe, const Address& address) {
  const auto identity = probe.inspector.identify(address.text, probe.in_time());
  if (!identity) return identity.error();
  const auto ping = probe.inspector.ping(identity->peer_id, probe.in_time());
  if (ping) return probe.sighting_of(*identity, *ping);
  // As in a join, something that does not speak our protocol is no peer.
  const bool is_late = ping.error().code == ErrorCode::timed_out;
  return Error{is_late ? ErrorCode::timed_out : ErrorCode::unreachable, ping.error().message}
      .within(address.text);
}

Result<std::vector<Peer>> contacts_of(Probe& probe, const Sighting& node) {
  return probe.inspector.contacts_of(node.identity.peer_id, node.ping.node_id.value_or(Id()),
                                     probe.in_time());
}

std::string text_of(const Value& value) {
  if (const auto* number = value.get_if<double>()) {
    return std::abs(*number) < 1e5 ? fmt::format("{:.6g}", *number)
                                   : fmt::format("{:.0f}", *number);
  }
  const auto* text = value.get_if<std::string>();
  return text != nullptr ? printable(*text) : value.is_none() ? "-" : value.to_literal();
}

void print_members(const Map& members, const std::string& prefix = {}) {
  constexpr std::string_view kRow = "{:<24} {}";
  for (const auto& [key, value] : members) {
    const std::string name = prefix + text_of(key);
    if (const auto* inner = value.get_if<Map>()) {
      print_members(*inner, name + ".");
    } else if (const auto* items = value.get_if<List>()) {
      for (const Value& item : *items) print_line(fmt::format(kRow, name, text_of(item)));
    } else {
      print_line(fmt::format(kRow, name, text_of(value)));
    }
  }
}

/// One line for each peer in the list that is slow, failing or lost.
void print_problems(const Value& list) {
  const auto* peers = list.get_if<List>();
  if (peers == nullptr) return;
  for (const Value& peer : *peers) {
    const Value& problem = member_of(peer, "problem");
    if (problem.is_none()) continue;
    const auto* lost_for = member_of(peer, "lost_for").get_if<double>();
    print_line(fmt::format("{} {}: {}", text_of(member_of(peer, "peer_id")),
                           lost_for != nullptr ? "was lost " + format_seconds(*lost_for) + " ago"
                                               : "is " + text_of(member_of(peer, "state")),
                           text_of(problem)));
  }
}

/// A daemon's routing table from its /api/peers, the other peers that a relay has brought, and then
/// the peers' problems.
void print_table(const Value& document) {
  constexpr std::string_view kRow = "{:<8.8}  {:<52}  {:<30}  {:>8}  {:>8}  {:<7}  {}";
  print_line(fmt::format(kRow, "NODE ID", "PEER", "ADDRESS", "RTT", "SILENT", "PATH", "SOFTWARE"));
  std::map<std::string, Value> connections;
  if (const auto* listed = member_of(document, "connections").get_if<List>()) {
    for (const Value& one : *listed) connections[text_of(member_of(one, "peer_id"))] = one;
  }
  const auto* peers = member_of(document, "peers").get_if<List>();
  if (peers == nullptr) return;
  for (const Value& peer : *peers) {
    const auto* addresses = member_of(peer, "addresses").get_if<List>();
    const std::string address = addresses && !addresses->empty() ? text_of((*addresses)[0]) : "-";
    const auto* round_trip = member_of(peer, "round_trip").get_if<double>();
    const auto* silent_for = member_of(peer, "silent_for").get_if<double>();
    const std::string id = text_of(member_of(peer, "peer_id"));
    const auto connection = connections.extract(id);
    print_line(fmt::format(kRow, text_of(member_of(peer, "node_id")), id,
                           address.substr(0, address.rfind("/p2p/")),
                           round_trip != nullptr ? format_round_trip(*round_trip) : "-",
                           silent_for != nullptr ? format_seconds(*silent_for) : "-",
                           connection ? text_of(member_of(connection.mapped(), "path")) : "-",
                           text_of(member_of(peer, "software"))));
  }
  for (const auto& [id, connection] : connections) {
    const std::string path = text_of(member_of(connection, "path"));
    if (path == to_string(Path::direct)) continue;
    print_line(
        fmt::format(kRow, "-", id, text_of(member_of(connection, "address")), "-", "-", path, "-"));
  }
  print_problems(member_of(document, "peers"));
  print_problems(member_of(document, "lost"));
}

/// For a command that asks one node, as a peer or through its admin address.
struct OneNode {
  Swarm swarm;
  std::string admin;

  Options options() { return concat({{admin_option(admin)}, swarm.options()}); }

  Result<> show(const std::string& path, void (*print_text)(const Value&), Report& report) const {
    if (swarm.has_peer_flag()) {
      return fail(ErrorCode::invalid_argument, "give --admin or --peer, not both");
    }
    const auto document = admin_get(admin, path, swarm.timeout());
    if (!document) return document.error();
    report.is_json() ? report.add(document->as<Map>()) : print_text(*document);
    return {};
  }
};

struct ShowStatus : OneNode {
  Result<> run(Report& report) {
    if (!admin.empty()) {
      return show("/api/status", [](const Value& all) { print_members(all.as<Map>()); }, report);
    }
    auto probe = Probe::start(swarm);
    if (!probe) return probe.error();
    const auto node = sight(*probe, probe->seeds[0]);
    if (!node) return node.error();
    Map document = document_of(*node);
    const auto contacts = contacts_of(*probe, *node);
    if (!contacts) return contacts.error();
    document.emplace_back("holds_records", node->ping.node_id.has_value());
    document.emplace_back("peers", contacts->size());
    report.is_json() ? report.add(std::move(document)) : print_members(document);
    return {};
  }
};

struct ShowPeers : OneNode {
  Result<> run(Report& report) {
    if (!admin.empty()) return show("/api/peers", print_table, report);
    auto probe = Probe::start(swarm);
    if (!probe) return probe.error();
    const auto node = sight(*probe, probe->seeds[0]);
    const auto contacts = node ? contacts_of(*probe, *node) : node.error();
    if (!contacts) return contacts.error();
    show_visits(visit_all(*probe, *contacts, false), "peers", report);
    return {};
  }
};

struct MapSwarm {
  Swarm swarm{std::chrono::minutes(5)};

  Options options() { return swarm.options(); }

  /// One that answers is enough.
  static Result<std::vector<Peer>> seeds_of(Probe& probe) {
    std::vector<std::future<Result<Sighting>>> calls;
    calls.reserve(probe.seeds.size());
    for (const Address& seed : probe.seeds) {
      calls.push_back(std::async(std::launch::async, sight, std::ref(probe), seed));
    }
    std::vector<Peer> seeds;
    std::vector<Error> errors;
    for (auto& call : calls) {
      const auto seed = call.get();
      seed ? seeds.push_back({seed->identity.peer_id, seed->ping.node_id.value_or(Id())})
           : errors.push_back(seed.error());
    }
    for (std::size_t i = seeds.empty() ? 1 : 0; i < errors.size(); ++i) {
      print_notice("dhttool", errors[i].message);
    }
    if (seeds.empty()) return errors[0];
    return seeds;
  }

  Result<> run(Report& report) {
    auto probe = Probe::start(swarm);
    if (!probe) return probe.error();
    const auto seeds = seeds_of(*probe);
    if (!seeds) return seeds.error();
    std::vector<Visit> visits = visit_all(*probe, *seeds, true);
    std::ranges::sort(visits, {}, [](const Visit& visit) { return visit.peer.node_id; });
    show_visits(visits, "nodes", report);
    const auto silent =
        std::ranges::count_if(visits, [](const Visit& visit) { return !visit.sighting; });
    if (!report.is_json()) {
      print_line(fmt::format("{}, and {} named that did not answer",
                             count_of(visits.size() - silent, "node"), silent));
    }
    if (!probe->is_out_of_time()) return {};
    return fail(ErrorCode::timed_out, "timed out after {:g} s, so the map may lack some nodes",
                to_seconds(swarm.timeout()));
  }
};

}  // namespace

Command status_command(Report& report) {
  return command_of<ShowStatus>("status", "Show how one node is doing",
                                R"(  dhttool status --peer 192.0.2.1:4001
  dhttool status --admin 4080)",
                                report);
}

Command peers_command(Report& report) {
  return command_of<ShowPeers>("peers", "Show one node's contacts",
                               R"(  dhttool peers --peer 192.0.2.1:4001
  dhttool peers --admin 4080)",
                               report);
}

Command map_command(Report& report) {
  return command_of<MapSwarm>("map", "Crawl a swarm, and show each of its nodes",
                              R"(  dhttool map --peer 192.0.2.1:4001
  dhttool map --json | jq '.nodes[] | select(.error)')",
                              report);
}

}  // namespace hivekad::tools
