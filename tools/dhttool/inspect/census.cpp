#include "dhttool/inspect/census.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>

#include <hivekad/text.hpp>

#include "common/console.hpp"

namespace hivekad::tools {
namespace {

constexpr std::size_t kVisitsAtOnce = 32;
/// Peers can name others for ever.
constexpr std::size_t kMostVisits = 1'000'000;

/// It runs on the node's loop.
class Census {
 public:
  Census(Probe& probe, bool crawl) : probe_(probe), inspector_(probe.inspector), crawl_(crawl) {}

  std::vector<Visit> take(const std::vector<Peer>& contacts) {
    const auto start = [&](std::function<void()> done) {
      done_ = std::move(done);
      go_on(contacts);
    };
    probe_.node.block_on(start).value();
    return {std::move_iterator(visits_.begin()), std::move_iterator(visits_.end())};
  }

 private:
  void go_on(const std::vector<Peer>& named) {
    for (const Peer& peer : named) {
      if (visits_.size() < kMostVisits && seen_.insert(peer.peer_id).second)
        visits_.push_back({peer});
    }
    while (begun_ < visits_.size() && begun_ - ended_ < kVisitsAtOnce && !probe_.is_out_of_time()) {
      identify(visits_[begun_++]);
    }
    if (ended_ == begun_) std::exchange(done_, nullptr)();
  }

  void identify(Visit& visit) {
    inspector_.async_identify(visit.peer.peer_id, probe_.in_time(), [&](auto identity) {
      identity ? ping(visit, *identity) : end(visit, identity.error());
    });
  }

  void ping(Visit& visit, const PeerIdentity& identity) {
    inspector_.async_ping(identity.peer_id, probe_.in_time(), [&, identity](auto reply) {
      if (!reply) return end(visit, reply.error());
      visit.peer.node_id = reply->node_id.value_or(visit.peer.node_id);
      const Sighting sighting = probe_.sighting_of(identity, *reply);
      crawl_ ? ask_for_contacts(visit, sighting) : end(visit, sighting);
    });
  }

  void ask_for_contacts(Visit& visit, const Sighting& sighting) {
    inspector_.async_contacts_of(
        visit.peer.peer_id, visit.peer.node_id, probe_.in_time(), [&, sighting](auto named) {
          named ? end(visit, sighting, *named)
                : end(visit, named.error().within("asking for its contacts"));
        });
  }

  void end(Visit& visit, Result<Sighting> sighting, const std::vector<Peer>& named = {}) {
    visit.sighting = std::move(sighting);
    visit.peer.addresses = inspector_.addresses_of(visit.peer.peer_id);
    ++ended_;
    go_on(named);
  }

  Probe& probe_;
  Inspector& inspector_;
  const bool crawl_;
  std::deque<Visit> visits_;
  std::unordered_set<PeerId> seen_;
  std::size_t begun_ = 0;
  std::size_t ended_ = 0;
  std::function<void()> done_;
};

Map document_of(const Visit& visit) {
  if (visit.sighting) return tools::document_of(*visit.sighting);
  return {{"peer_id", visit.peer.peer_id.to_string()},
          {"node_id", visit.peer.node_id.hex()},
          {"addresses", List(visit.peer.addresses.begin(), visit.peer.addresses.end())},
          {"error", tools::document_of(visit.sighting.error())}};
}

}  // namespace

std::vector<Visit> visit_all(Probe& probe, const std::vector<Peer>& contacts, bool crawl) {
  return Census(probe, crawl).take(contacts);
}

Map document_of(const Sighting& sighting) {
  const auto& [identity, ping] = sighting;
  return {{"peer_id", identity.peer_id.to_string()},
          {"node_id", ping.node_id ? Value(ping.node_id->hex()) : Value()},
          {"addresses", List(identity.addresses.begin(), identity.addresses.end())},
          {"software", identity.software},
          {"dialect", identity.is_native ? "hivekad" : "hivemind"},
          {"path", to_string(identity.path)},
          {"round_trip", to_seconds(ping.round_trip)},
          {"clock_offset", ping.clock_offset ? Value(*ping.clock_offset) : Value()}};
}

void show_visits(const std::vector<Visit>& visits, const char* name, Report& report) {
  if (report.is_json()) {
    report.begin_list(name);
    for (const Visit& visit : visits) report.add_to_list(document_of(visit));
    return;
  }
  // The widths are those of an Ed25519 peer's id and of an IPv4 multiaddr.
  constexpr std::string_view kRow = "{:<8}  {:<52}  {:<30}  {:>8}  {:>8}  {:<7}  {}";
  print_line(fmt::format(kRow, "NODE ID", "PEER", "ADDRESS", "RTT", "CLOCK", "PATH", "SOFTWARE"));
  for (const auto& [peer, sighting] : visits) {
    const std::string address = peer.addresses.empty() ? "-" : peer.addresses[0];
    print_line(fmt::format(
        kRow, peer.node_id.hex().substr(0, 8), peer.peer_id.to_string(),
        address.substr(0, address.rfind("/p2p/")),
        sighting ? format_round_trip(sighting->ping.round_trip) : "-",
        sighting ? format_offset(sighting->ping.clock_offset) : "-",
        sighting ? to_string(sighting->identity.path) : "-",
        sighting ? sighting->identity.software : "(" + printable(sighting.error().message) + ")"));
  }
}

std::string format_round_trip(double seconds) {
  const double milliseconds = 1000 * seconds;
  return fmt::format("{:.{}f}ms", milliseconds, milliseconds < 10 ? 2 : 0);
}

std::string format_offset(std::optional<double> seconds) {
  if (!seconds) return "-";
  return std::abs(*seconds) < 1e6 ? fmt::format("{:+.3f}s", *seconds)
                                  : fmt::format("{:+.3g}s", *seconds);
}

}  // namespace hivekad::tools
