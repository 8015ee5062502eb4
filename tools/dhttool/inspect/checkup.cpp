#include "dhttool/inspect/checkup.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "dhttool/inspect/advice.hpp"
#include "dhttool/inspect/census.hpp"

namespace hivekad::tools {
namespace {

using State = Finding::State;

constexpr Duration kLongestConnect = std::chrono::seconds(5);

/// An errno, or 0 if the port accepts.
int try_connecting(const Address& address, Duration timeout) {
  namespace asio = boost::asio;
  asio::io_context context;
  asio::ip::tcp::socket socket(context);
  int outcome = ETIMEDOUT;
  socket.async_connect({asio::ip::make_address(address.host), address.port},
                       [&](boost::system::error_code error) { outcome = error.value(); });
  context.run_for(timeout);
  return outcome;
}

class Checkup {
 public:
  Checkup(Probe& probe, const Address& seed) : probe_(probe), seed_(seed) {}

  std::vector<Finding> run() {
    std::vector<Finding> findings;
    for (const auto step :
         {&Checkup::name, &Checkup::tcp, &Checkup::handshake, &Checkup::identity, &Checkup::path,
          &Checkup::protocols, &Checkup::clock, &Checkup::dial_back}) {
      if (step == &Checkup::path && !is_relayed()) continue;
      Finding& finding = findings.emplace_back((this->*step)());
      if (finding.state != State::failed) continue;
      if (probe_.is_out_of_time()) finding.code = ErrorCode::timed_out;
      break;
    }
    return findings;
  }

 private:
  bool is_relayed() const { return seed_.text.find("/p2p-circuit") != std::string::npos; }

  Finding name() {
    if (is_relayed()) return {"name", State::unknown, "the address goes through a relay"};
    if (seed_.host.empty()) {
      return {"name", State::failed, "it is not a plain TCP address",
              "Give one of the seed's addresses that ends in /tcp/PORT or /tcp/PORT/p2p/ID. A node "
              "speaks neither QUIC nor WebSocket."};
    }
    auto found = seed_.resolve();
    if (!found) {
      return {"name", State::failed, found.error().message,
              "Check the spelling and this machine's DNS, or give the seed's IP address."};
    }
    targets_ = std::move(*found);
    if (!seed_.is_name) return {"name", State::ok, "it is an IP address"};
    std::string addresses;
    for (const Address& each : targets_) {
      addresses += (addresses.empty() ? "" : ", ") + each.text;
    }
    return {"name", State::ok, addresses};
  }

  Finding tcp() {
    if (targets_.empty()) return {"tcp", State::unknown, "the address goes through a relay"};
    int error = 0;
    std::string tried;
    for (const Address& target : targets_) {
      const auto start = Instant::clock::now();
      const int outcome =
          try_connecting(target, std::min(kLongestConnect, probe_.in_time().timeout));
      if (outcome == 0) {
        dialled_ = target.text;
        return {"tcp", State::ok,
                "connected in " + format_round_trip(Instant::clock::now() - start) + ", directly"};
      }
      if (error != ECONNREFUSED) error = outcome;
      tried += fmt::format("{}{}: {}", tried.empty() ? "" : "; ", target.text,
                           lower_case(std::strerror(outcome)));
    }
    return {"tcp", State::failed, tried, advice_on_connecting(error, seed_, probe_)};
  }

  Finding handshake() {
    auto peer = probe_.inspector.identify(dialled_, probe_.in_time());
    if (peer) {
      node_.identity = std::move(*peer);
      return {"handshake", State::ok,
              probe_.options.swarm_key_file.empty() ? "Noise and yamux"
                                                    : "Noise and yamux, under the swarm key"};
    }
    return {"handshake", State::failed, peer.error().message,
            advice_on_talking(peer.error(), probe_)};
  }

  Finding identity() {
    const PeerId& found = node_.identity.peer_id;
    const auto expected = seed_.peer;
    if (!expected || expected == found) return {"identity", State::ok, found.to_string()};
    return {
        "identity", State::failed,
        fmt::format("expected {}, but {} answered", expected->to_string(), found.to_string()),
        fmt::format("If this is the right node, use {} and give the seed --data-dir or --identity, "
                    "without which it gets a new id at each start.",
                    seed_.location + "/p2p/" + found.to_string())};
  }

  Finding protocols() {
    const std::string& software = node_.identity.software;
    const auto ping = probe_.inspector.ping(node_.identity.peer_id, probe_.in_time());
    if (!ping && ping.error().code == ErrorCode::unsupported) {
      return {"protocols", State::failed,
              fmt::format("'{}' speaks libp2p, but has no DHT", software),
              "This is a peer of some other kind, or a hivemind peer in client mode. Give the "
              "address of a node that holds records."};
    }
    if (!ping) {
      return {"protocols", State::failed, "the DHT ping failed: " + ping.error().message,
              advice_on_talking(ping.error(), probe_)};
    }
    node_.ping = *ping;
    if (!node_.ping.node_id) {
      const auto contacts =
          probe_.inspector.contacts_of(node_.identity.peer_id, {}, probe_.in_time());
      if (contacts && !contacts->empty()) {
        return {"protocols", State::warning, "it holds no records, but leads to nodes that do",
                "It has found that it cannot be dialled. Its log says why."};
      }
      return {"protocols", State::failed, "it is a client, and holds no records",
              "Nobody can join through a client. Give the address of a node that holds records."};
    }
    return {"protocols", State::ok,
            fmt::format("{}'s DHT, from '{}', with a round trip of {}",
                        node_.identity.is_native ? "hivekad" : "hivemind", software,
                        format_round_trip(node_.ping.round_trip))};
  }

  /// Only for an address that goes through a relay.
  Finding path() {
    const auto ping = probe_.inspector.ping(node_.identity.peer_id, probe_.in_time());
    if (probe_.sighting_of(node_.identity, ping ? *ping : PingReply()).identity.path !=
        Path::relayed) {
      return {"path", State::ok, "punched: a direct connection has taken the relay's place"};
    }
    return {"path", State::warning, "relayed: no hole could be punched",
            "The relay carries every byte, within its limits. One of the two NATs may change the "
            "port for each connection. Forwarding a port on either side avoids the relay."};
  }

  Finding clock() {
    if (!node_.ping.clock_offset) return {"clock", State::unknown, "it does not tell its time"};
    const double offset = *node_.ping.clock_offset;
    const std::string detail =
        fmt::format("{:.3f} s {} ours", std::abs(offset), offset > 0 ? "ahead of" : "behind");
    if (std::abs(offset) <= kMaxClockOffsetSeconds + to_seconds(node_.ping.round_trip) / 2) {
      return {"clock", State::ok, detail};
    }
    return {"clock", State::failed, detail,
            fmt::format("Clocks have to agree within {} s. Run NTP on both machines, as with "
                        "'timedatectl set-ntp true'.",
                        kMaxClockOffsetSeconds),
            ErrorCode::refused};
  }

  Finding dial_back() {
    using Outcome = DialBack::Outcome;
    const auto report = probe_.inspector.dial_back(node_.identity.peer_id, probe_.in_time());
    if (!report || report->outcome == Outcome::untried) {
      return {"dial-back", State::unknown,
              report ? "the seed would not try, as stock peers do not for private addresses"
                     : report.error().message};
    }
    if (report->outcome == Outcome::reached) {
      return {"dial-back", State::ok,
              fmt::format("it reached us at {}{}", report->address,
                          node_.identity.is_local ? ", but from this same machine" : "")};
    }
    return {"dial-back", State::warning,
            "it sees us at " + node_.identity.observed_address + ", and could not dial us",
            advice_on_dial_back(probe_)};
  }

  Probe& probe_;
  const Address& seed_;
  std::vector<Address> targets_;
  /// The address that accepted.
  std::string dialled_ = seed_.text;
  Sighting node_;
};

}  // namespace

std::vector<Finding> check_up(Probe& probe, const Address& seed) {
  return Checkup(probe, seed).run();
}

}  // namespace hivekad::tools
