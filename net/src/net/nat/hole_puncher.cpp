#include "net/nat/hole_puncher.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "net/host/stream_state.hpp"
#include "net/wire/fields.hpp"

namespace hivekad::net {
namespace {

using namespace std::chrono_literals;

enum PunchField : std::uint32_t { kPunchType = 1, kPunchAddress = 2 };
enum PunchType : std::uint64_t { kConnect = 100, kSync = 300 };

constexpr std::size_t kMaxPunchedAddresses = 8;
// As in go-libp2p.
constexpr unsigned kMaxTries = 3;
constexpr Duration kDialTimeout = 5s;
constexpr Duration kMessageTimeout = 10s;
constexpr Duration kBetweenTries = 1s;
/// A stock peer first spends 5 s on a plain dial.
constexpr Duration kWaitForNextTry = 30s;
/// How long streams wait for the dials to begin, and then for those. TCP sends its first packet
/// again after 1 s.
constexpr Duration kHoldBeforeDials = 3s;
constexpr Duration kHoldDuringDials = 1500ms;

bool is_worth_dialling(const Multiaddr& address) {
  return address.tcp() && !address.ip().empty() && !address.is_loopback() &&
         !address.is_unspecified() && !address.has_zone();
}

/// Without repeats, and at most kMaxPunchedAddresses.
std::vector<Multiaddr> best_of(const std::vector<Multiaddr>& addresses) {
  std::vector<Multiaddr> best;
  for (const Multiaddr& address : addresses) {
    if (best.size() < kMaxPunchedAddresses && is_worth_dialling(address) &&
        std::ranges::count(best, address) == 0) {
      best.push_back(address);
    }
  }
  return best;
}

std::string connect_message(const std::vector<Multiaddr>& addresses) {
  std::string message = number_field(kPunchType, kConnect);
  for (const Multiaddr& address : best_of(addresses))
    message += bytes_field(kPunchAddress, address.bytes());
  return message;
}

bool is_of_type(const Result<std::string_view>& message, PunchType type) {
  return message && Fields(*message).number(kPunchType) == type;
}

std::vector<Multiaddr> addresses_in(std::string_view message) {
  std::vector<Multiaddr> addresses;
  for (const std::string_view bytes : Fields(message).repeated(kPunchAddress)) {
    if (const auto address = Multiaddr::from_bytes(bytes))
      addresses.push_back(address->without_peer());
  }
  return addresses;
}

}  // namespace

void HolePuncher::Punch::release_streams() const {
  for (const auto& circuit : {inbound.lock(), outbound.lock()}) {
    if (circuit) circuit->hold_streams(false);
  }
}

void HolePuncher::on_connection(const std::shared_ptr<Connection>& connection, Role role) {
  const PeerId& peer = connection->peer().id;
  if (!connections_.find(peer)->relayed()) {
    punches_.erase(peer);
    return;
  }
  Punch& punch = punches_.try_emplace(peer, context_.loop).first->second;
  punch.peer = peer;
  punch.is_starter = punch.is_starter || role == Role::listener;
  punch.tries = 0;
  auto& circuit = role == Role::listener ? punch.inbound : punch.outbound;
  if (const auto older = std::exchange(circuit, connection).lock()) older->hold_streams(false);
  connection->hold_streams(true);
  punch.release.start(kHoldBeforeDials, [&punch] { punch.release_streams(); });
  if (!punch.next_step.pending())
    punch.next_step.start(kWaitForNextTry, [this, &punch] { end(punch); });
  const auto relay = connection->remote_address().relay();
  if (const Connection* carrier = relay ? connections_.find(*relay->peer()) : nullptr) {
    punch.origin = carrier->local_address().tcp();
    punch.observed = carrier->observed_address;
  }
  connections_.when_identified(
      peer, punch.lifetime.guard([this, &punch, role](const Result<PeerId>& known) {
        known ? on_identified(punch, role) : end(punch);
      }));
}

void HolePuncher::on_identified(Punch& punch, Role role) {
  const PeerInfo& peer = connections_.find(punch.peer)->peer();
  if (peer.supports(kHolePunchProtocol)) {
    if (role == Role::listener && punch.is_starter) start_try(punch);
  } else if (punch.is_starter) {
    // It may not be behind a NAT at all.
    punch.tries = kMaxTries;
    punch.release_streams();
    dial(punch, peer.identity.listen_addresses);
  } else {
    end(punch);
  }
}

void HolePuncher::start_try(Punch& punch) {
  const auto circuit = punch.inbound.lock();
  if (!circuit || circuit->closed()) return end(punch);
  ++punch.tries;
  const auto state = std::make_shared<StreamState>(context_, punch.peer, kHolePunchProtocol);
  circuit->attach_first(state);
  Stream stream(state);
  if (!stream.write_message(connect_message({punch.observed}))) return end(punch);

  auto on_answer = [this, &punch, sent = Clock::now(),
                    listed = circuit->peer().identity.listen_addresses](
                       const Result<std::string_view>& answer, Stream answered) {
    if (!punch.is_starter) return;
    if (!is_of_type(answer, kConnect)) {
      punch.tries = kMaxTries;
      return dial(punch, listed);
    }
    answer_and_close(std::move(answered), number_field(kPunchType, kSync));
    // The peer dials when that reaches it.
    punch.next_step.start((Clock::now() - sent) / 2,
                          [this, &punch, listed, theirs = addresses_in(*answer)]() mutable {
                            theirs.insert(theirs.end(), listed.begin(), listed.end());
                            dial(punch, theirs);
                          });
  };
  read_first_message(context_.loop, std::move(stream), kMessageTimeout,
                     punch.lifetime.guard(std::move(on_answer)));
}

void HolePuncher::answer(Stream stream) {
  const auto found = punches_.find(stream.peer());
  if (found == punches_.end() || !stream.remote_address().is_circuit()) return;
  Punch& punch = found->second;
  // Of two starters, the one with the lower id goes on.
  if (punch.is_starter && context_.id < punch.peer) return;
  if (std::exchange(punch.is_starter, false)) punch.tries = 0;
  if (++punch.tries > kMaxTries) return;
  punch.next_step.start(kWaitForNextTry, [this, &punch] { end(punch); });

  auto on_connect = [this, &punch](const Result<std::string_view>& request, Stream asked) {
    std::vector<Multiaddr> ours = context_.addresses.configured();
    ours.insert(ours.begin(), punch.observed);
    if (!is_of_type(request, kConnect) || !asked.write_message(connect_message(ours)))
      return end(punch);
    auto on_sync = [this, &punch, theirs = addresses_in(*request)](
                       const Result<std::string_view>& sync, Stream synced) {
      synced.close();
      is_of_type(sync, kSync) ? dial(punch, theirs) : end(punch);
    };
    asked.resume();
    read_first_message(context_.loop, std::move(asked), kMessageTimeout,
                       punch.lifetime.guard(std::move(on_sync)));
  };
  read_first_message(context_.loop, std::move(stream), kMessageTimeout,
                     punch.lifetime.guard(std::move(on_connect)));
}

void HolePuncher::dial(Punch& punch, const std::vector<Multiaddr>& addresses) {
  // Both ends have dialled, so one has to play the listener. This is stock hivemind's choice, which
  // is the opposite of the specification's, and it also fits a dial that meets a real listener.
  const Role role = punch.is_starter ? Role::dialler : Role::listener;
  punch.dials.clear();
  for (const Multiaddr& address : best_of(addresses)) {
    const TcpTarget target = *address.tcp();
    const bool is_same_family = punch.origin && punch.origin->kind == target.kind;
    auto pipe = tcp_connect(context_.loop, target, is_same_family ? punch.origin : std::nullopt,
                            context_.listeners);
    if (!pipe) continue;
    const auto place = punch.dials.emplace(punch.dials.end());
    place->emplace(context_, std::move(*pipe), role, punch.peer,
                   [this, &punch, place](Result<SecuredPipe> secured) {
                     punch.dials.erase(place);
                     // The new connection ends the punch.
                     if (secured) return static_cast<void>(dialler_.adopt(std::move(*secured)));
                     if (punch.dials.empty()) end_try(punch);
                   });
  }
  const bool is_hopeless = punch.dials.empty();
  punch.release.start(is_hopeless ? Duration() : kHoldDuringDials,
                      [&punch] { punch.release_streams(); });
  punch.next_step.start(is_hopeless ? Duration() : kDialTimeout,
                        [this, &punch] { end_try(punch); });
}

void HolePuncher::end_try(Punch& punch) {
  punch.dials.clear();
  if (!punch.is_starter)
    return punch.next_step.start(kWaitForNextTry, [this, &punch] { end(punch); });
  punch.release_streams();
  if (punch.tries < kMaxTries)
    return punch.next_step.start(kBetweenTries, [this, &punch] { start_try(punch); });
  context_.log(LogLevel::debug, "cannot punch a hole to {}; staying on the relay",
               punch.peer.to_string());
  end(punch);
}

}  // namespace hivekad::net
