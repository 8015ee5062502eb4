#include "dhttool/inspect/census.hpp"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <unordered_set>

#include <fmt/core.h>

#include "common/console.hpp"
#include "core/text.hpp"

namespace hivekad::tools {
namespace {

constexpr std::size_t kVisitsAtOnce = 32;
/// Peers can name others for ever.
constexpr std::size_t kMostVisits = 1'000'000;
constexpr std::size_t kLongestAgent = 100;

class Census {
 public:
  Census(Prober& prober, bool crawl) : prober_(prober), crawl_(crawl) {}

  std::vector<Visit> take(const std::vector<dht::Contact>& contacts) {
    add(contacts);
    std::vector<std::jthread> visitors(kVisitsAtOnce);
    for (std::jthread& visitor : visitors) visitor = std::jthread(&Census::work, this);
    visitors.clear();
    return {std::move_iterator(visits_.begin()), std::move_iterator(visits_.end())};
  }

 private:
  void add(const std::vector<dht::Contact>& contacts) {
    for (const dht::Contact& contact : contacts) {
      if (visits_.size() < kMostVisits && seen_.insert(contact.peer).second)
        visits_.push_back({contact});
    }
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return begun_ < visits_.size() || ended_ == begun_; });
      if (begun_ == visits_.size()) return;
      Visit& visit = visits_[begun_++];
      lock.unlock();
      const std::vector<dht::Contact> named = call_on(visit);
      lock.lock();
      add(named);
      ++ended_;
      changed_.notify_all();
    }
  }

  std::vector<dht::Contact> call_on(Visit& visit) {
    const auto peer = prober_.connect(visit.contact.peer);
    visit.sighting = peer ? prober_.ping(*peer) : peer.error();
    visit.addresses = prober_.addresses_of(visit.contact.peer);
    if (!visit.sighting) return {};
    visit.contact.id = visit.sighting->node_id.value_or(visit.contact.id);
    if (!crawl_) return {};
    auto contacts = prober_.contacts_of(*visit.sighting);
    if (contacts) return std::move(*contacts);
    visit.sighting = contacts.error().within("asking for its contacts");
    return {};
  }

  Prober& prober_;
  const bool crawl_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Visit> visits_;
  std::unordered_set<PeerId> seen_;
  std::size_t begun_ = 0;
  std::size_t ended_ = 0;
};

List texts_of(const std::vector<net::Multiaddr>& addresses, const PeerId& peer) {
  List texts;
  texts.reserve(addresses.size());
  for (const net::Multiaddr& address : addresses)
    texts.emplace_back(address.with_peer(peer).to_string());
  return texts;
}

Map document_of(const Visit& visit) {
  if (visit.sighting) return tools::document_of(*visit.sighting);
  return {{"peer_id", visit.contact.peer.to_string()},
          {"node_id", visit.contact.id.hex()},
          {"addresses", texts_of(visit.addresses, visit.contact.peer)},
          {"error", tools::document_of(visit.sighting.error())}};
}

}  // namespace

std::vector<Visit> visit_all(Prober& prober, const std::vector<dht::Contact>& contacts,
                             bool crawl) {
  return Census(prober, crawl).take(contacts);
}

Map document_of(const Sighting& sighting) {
  const net::PeerInfo& info = sighting.info;
  return {{"peer_id", info.id.to_string()},
          {"node_id", sighting.node_id ? Value(sighting.node_id->hex()) : Value()},
          {"addresses", texts_of(info.identity.listen_addresses, info.id)},
          {"software", printable(info.identity.agent, kLongestAgent)},
          {"dialect", sighting.is_native ? "hivekad" : "hivemind"},
          {"round_trip", to_seconds(sighting.round_trip)},
          {"clock_offset", sighting.clock_offset ? Value(*sighting.clock_offset) : Value()}};
}

void show_visits(const std::vector<Visit>& visits, const char* name, Report& report) {
  if (report.is_json()) {
    report.begin_list(name);
    for (const Visit& visit : visits) report.add_to_list(document_of(visit));
    return;
  }
  // The widths are those of an Ed25519 peer's id and of an IPv4 multiaddr.
  constexpr std::string_view kRow = "{:<8}  {:<52}  {:<30}  {:>8}  {:>8}  {}";
  print_line(fmt::format(kRow, "NODE ID", "PEER", "ADDRESS", "RTT", "CLOCK", "SOFTWARE"));
  for (const auto& [contact, addresses, sighting] : visits) {
    const std::string address = addresses.empty() ? "-" : addresses[0].to_string();
    print_line(fmt::format(kRow, contact.id.hex().substr(0, 8), contact.peer.to_string(), address,
                           sighting ? format_round_trip(sighting->round_trip) : "-",
                           sighting ? format_offset(sighting->clock_offset) : "-",
                           sighting ? printable(sighting->info.identity.agent, kLongestAgent)
                                    : "(" + printable(sighting.error().message) + ")"));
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
