#include "dhttool/inspect/checkup.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>

#include <poll.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "dht/upkeep/clock_check.hpp"
#include "dhttool/inspect/census.hpp"
#include "net/io/resolver.hpp"
#include "net/io/socket.hpp"

namespace hivekad::tools {
namespace {

using State = Finding::State;

constexpr Duration kLongestConnect = std::chrono::seconds(5);

/// An errno, or 0 if the port accepts.
int try_connecting(const net::TcpTarget& target, Duration timeout) {
  const auto socket = net::Socket::open(target);
  if (!socket) return EAFNOSUPPORT;
  net::SocketAddress address(target);
  if (connect(socket->get(), address.get(), address.size) != 0 && errno != EINPROGRESS)
    return errno;
  pollfd writable{socket->get(), POLLOUT};
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::max(timeout, Duration()));
  if (poll(&writable, 1, static_cast<int>(wait.count())) != 1) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket->get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

std::string_view advice_for(int error) {
  if (error == ECONNREFUSED) {
    return "The machine is there, but nothing listens on that port. Start the seed, or compare the "
           "address with those that it printed. A seed that listens on 127.0.0.1 cannot be reached "
           "from other machines.";
  }
  if (error == ETIMEDOUT) {
    return "Nothing came back, so the machine is down or a firewall drops the packets. Open that "
           "TCP "
           "port for incoming connections, on the machine and in its cloud's rules.";
  }
  return "This machine has no way to that address. Check its network and any VPN, and that the "
         "address is not one that works only inside the seed's own network.";
}

class Checkup {
 public:
  Checkup(Prober& prober, const net::Multiaddr& seed, bool has_swarm_key)
      : prober_(prober), seed_(seed), has_swarm_key_(has_swarm_key) {}

  std::vector<Finding> run() {
    std::vector<Finding> findings;
    for (const auto step : {&Checkup::name, &Checkup::tcp, &Checkup::handshake, &Checkup::identity,
                            &Checkup::protocols, &Checkup::clock, &Checkup::dial_back}) {
      Finding& finding = findings.emplace_back((this->*step)());
      if (finding.state != State::failed) continue;
      if (prober_.time_left() <= Duration::zero()) finding.code = ErrorCode::timed_out;
      break;
    }
    return findings;
  }

 private:
  Finding name() {
    const auto target = seed_.tcp();
    if (!target) return {"name", State::unknown, "the address goes through a relay"};
    if (!target->is_name()) {
      targets_ = {*target};
      return {"name", State::ok, "it is an IP address"};
    }
    auto found = net::resolve(*target);
    if (!found) {
      return {"name", State::failed, found.error().message,
              "Check the spelling and this machine's DNS, or give the seed's IP address."};
    }
    targets_ = std::move(*found);
    std::string addresses;
    for (const net::TcpTarget& each : targets_) {
      addresses += (addresses.empty() ? "" : ", ") + net::Multiaddr(each).to_string();
    }
    return {"name", State::ok, addresses};
  }

  Finding tcp() {
    if (targets_.empty()) return {"tcp", State::unknown, "the address goes through a relay"};
    int error = 0;
    std::string tried;
    for (const net::TcpTarget& target : targets_) {
      const auto start = Prober::Clock::now();
      const int outcome = try_connecting(target, std::min(kLongestConnect, prober_.time_left()));
      if (outcome == 0) {
        door_ = net::Multiaddr(target);
        return {"tcp", State::ok,
                "connected in " + format_round_trip(Prober::Clock::now() - start)};
      }
      if (error != ECONNREFUSED) error = outcome;
      tried += fmt::format("{}{}: {}", tried.empty() ? "" : "; ",
                           net::Multiaddr(target).to_string(), net::describe_errno(outcome));
    }
    return {"tcp", State::failed, tried, std::string(advice_for(error))};
  }

  Finding handshake() {
    auto peer = prober_.connect(door_.empty() ? seed_ : door_);
    if (peer) {
      node_.info = std::move(*peer);
      return {"handshake", State::ok,
              has_swarm_key_ ? "Noise and yamux, under the swarm key" : "Noise and yamux"};
    }
    const std::string_view advice =
        has_swarm_key_
            ? "Either the seed has another swarm key or none, or the port is another program's. "
              "Compare the two key files."
            : "Either the swarm is private, so give --swarm-key, or the port is another program's.";
    return {
        "handshake", State::failed, peer.error().message,
        fmt::format("{} If the seed has an allow list, give an --identity that is on it.", advice)};
  }

  Finding identity() {
    const PeerId& found = node_.info.id;
    const auto expected = seed_.peer();
    if (!expected || expected == found) return {"identity", State::ok, found.to_string()};
    return {
        "identity", State::failed,
        fmt::format("expected {}, but {} answered", expected->to_string(), found.to_string()),
        fmt::format("A seed gets a new id at each start, unless it has --data-dir or --identity. "
                    "If this is the right node, use {}",
                    seed_.with_peer(found).to_string())};
  }

  Finding protocols() {
    const std::string software = printable(node_.info.identity.agent, 100);
    auto sighting = prober_.ping(node_.info);
    if (!sighting && sighting.error().code == ErrorCode::unsupported) {
      return {"protocols", State::failed,
              fmt::format("'{}' speaks libp2p, but has no DHT", software),
              "This is a peer of some other kind, or a hivemind peer in client mode. Give the "
              "address of a node that holds records."};
    }
    if (!sighting) {
      return {"protocols", State::failed, "the DHT ping failed: " + sighting.error().message,
              "If the seed has an allow list, give an --identity that is on it. If it is only busy "
              "or far away, raise --request-timeout."};
    }
    node_ = std::move(*sighting);
    if (!node_.node_id) {
      return {"protocols", State::failed, "it is a client, and holds no records",
              "Nobody can join through a client, or through a node that has found that it cannot "
              "be dialled. Its log says which it is."};
    }
    return {"protocols", State::ok,
            fmt::format("{}'s DHT, from '{}', with a round trip of {}",
                        node_.is_native ? "hivekad" : "hivemind", software,
                        format_round_trip(node_.round_trip))};
  }

  Finding clock() {
    if (!node_.clock_offset) return {"clock", State::unknown, "it does not tell its time"};
    const double offset = *node_.clock_offset;
    const std::string detail =
        fmt::format("{:.3f} s {} ours", std::abs(offset), offset > 0 ? "ahead of" : "behind");
    if (std::abs(offset) <= dht::kMaxClockOffsetSeconds + to_seconds(node_.round_trip) / 2) {
      return {"clock", State::ok, detail};
    }
    return {"clock", State::failed, detail,
            fmt::format("Clocks have to agree within {} s. Run NTP on both machines, as with "
                        "'timedatectl set-ntp true'.",
                        dht::kMaxClockOffsetSeconds),
            ErrorCode::refused};
  }

  Finding dial_back() {
    using Outcome = net::DialReport::Outcome;
    const auto report = prober_.ask_for_dial_back(node_.info.id);
    if (!report || report->outcome == Outcome::untried) {
      return {"dial-back", State::unknown,
              report ? "the seed would not try, as stock peers do not for private addresses"
                     : report.error().message};
    }
    if (report->outcome == Outcome::reached) {
      const bool is_local = node_.info.link == net::Link::loopback;
      return {"dial-back", State::ok,
              fmt::format("it reached us at {}{}", report->address.to_string(),
                          is_local ? ", but from this same machine" : "")};
    }
    return {
        "dial-back", State::warning,
        "it sees us at " + node_.info.identity.observed_address.to_string() +
            ", and could not dial us",
        "A node here can store and read, but will hold no records and take no calls. To change "
        "that, open or forward a TCP port and try it with --listen PORT, or use --use-auto-relay."};
  }

  Prober& prober_;
  const net::Multiaddr& seed_;
  const bool has_swarm_key_;
  std::vector<net::TcpTarget> targets_;
  /// The address that accepted.
  net::Multiaddr door_;
  Sighting node_;
};

}  // namespace

std::vector<Finding> check_up(Prober& prober, const net::Multiaddr& seed, bool has_swarm_key) {
  return Checkup(prober, seed, has_swarm_key).run();
}

}  // namespace hivekad::tools
