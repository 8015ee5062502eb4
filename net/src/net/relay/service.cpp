#include "net/relay/service.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace hivekad::net {
namespace {

constexpr std::size_t kMaxAddressesTold = 8;
constexpr auto kWarningGap = std::chrono::minutes(1);

/// An IPv4 address, or the /64 of an IPv6 one, since a single machine may have all of that.
std::string network_of(const Multiaddr& address) {
  return std::string(address.ip().substr(0, 8));
}

}  // namespace

RelayService::RelayService(Loop& loop, Host& host, RelayLimits limits, Logger log)
    : loop_(loop), host_(host), limits_(limits), log_(std::move(log)) {
  const auto on_request = [this](const Result<std::string_view>& request, Stream stream) {
    if (request) serve(decode_hop(*request), std::move(stream));
  };
  const auto on_stream = [this, on_request](Stream stream) {
    read_first_message(loop_, std::move(stream), kRelayTimeout, lifetime_.guard(on_request));
  };
  host_.add_handler(std::string(kHopProtocol), on_stream).value();
}

RelayService::~RelayService() {
  host_.remove_handler(kHopProtocol);
}

void RelayService::serve(const RelayMessage& request, Stream stream) {
  using Type = RelayMessage::Type;
  if (stream.remote_address().is_circuit()) {
    return answer_and_close(std::move(stream), hop_status(RelayStatus::permission_denied));
  }
  if (request.type == Type::reserve) return reserve(std::move(stream));
  if (request.type == Type::connect) return connect(std::move(stream), request.peer);
  const bool is_sound = request.type != Type::malformed;
  answer_and_close(std::move(stream),
                   hop_status(is_sound ? RelayStatus::unexpected : RelayStatus::malformed));
}

void RelayService::reserve(Stream stream) {
  const PeerId peer = stream.peer();
  const std::string network = network_of(stream.remote_address());
  if (!reservations_.contains(peer) && reservations_.size() >= limits_.max_reservations) {
    return refuse(std::move(stream), RelayStatus::reservation_refused, "max_reservations",
                  limits_.max_reservations);
  }
  const std::size_t neighbours = std::ranges::count_if(reservations_, [&](const auto& other) {
    return other.first != peer && other.second.network == network;
  });
  if (neighbours >= limits_.max_reservations_per_ip) {
    return refuse(std::move(stream), RelayStatus::reservation_refused, "max_reservations_per_ip",
                  limits_.max_reservations_per_ip);
  }

  const auto drop = [this, peer] { reservations_.erase(PeerId(peer)); };
  Reservation& reservation = reservations_.try_emplace(peer, loop_).first->second;
  reservation.network = network;
  reservation.keep = host_.keep(peer, drop);
  reservation.expiry.start(limits_.reservation_time, drop);

  std::vector<Multiaddr> ours;
  for (const Multiaddr& address :
       unpack_addresses(pack_addresses(host_.addresses(), stream.link()))) {
    if (!address.is_circuit() && ours.size() < kMaxAddressesTold)
      ours.push_back(address.with_peer(host_.id()));
  }
  const UnixTime expiration = unix_now() + to_seconds(limits_.reservation_time);
  answer_and_close(std::move(stream), hop_reserved(expiration, ours, limits_.circuit));
}

void RelayService::connect(Stream stream, const PeerId& target) {
  const PeerId caller = stream.peer();
  if (!reservations_.contains(target) || host_.peer(target) == nullptr) {
    return answer_and_close(std::move(stream), hop_status(RelayStatus::no_reservation));
  }
  if (circuits_.size() >= limits_.max_circuits) {
    return refuse(std::move(stream), RelayStatus::over_limit, "max_circuits", limits_.max_circuits);
  }
  if (std::max(circuits_of(caller), circuits_of(target)) >= limits_.max_circuits_per_peer) {
    return refuse(std::move(stream), RelayStatus::over_limit, "max_circuits_per_peer",
                  limits_.max_circuits_per_peer);
  }
  Stream stop = host_.open(target, kStopProtocol);
  if (!stop.write_message(stop_connect(caller, limits_.circuit))) {
    return answer_and_close(std::move(stream), hop_status(RelayStatus::connection_failed));
  }

  const auto circuit = circuits_.emplace(circuits_.end(), loop_);
  stream.listen({.on_error = [this, circuit](const Error& /*why*/) { circuits_.erase(circuit); }});
  circuit->ends = {End{caller, std::move(stream)}, End{target}};
  const auto on_answer = [this, circuit](const Result<std::string_view>& answer, Stream called) {
    if (answer && decode_stop(*answer).status == RelayStatus::ok)
      return join(circuit, std::move(called));
    answer_and_close(std::move(circuit->ends[0].stream),
                     hop_status(RelayStatus::connection_failed));
    circuits_.erase(circuit);
  };
  read_first_message(loop_, std::move(stop), kRelayTimeout, circuit->lifetime.guard(on_answer));
}

void RelayService::join(CircuitRef circuit, Stream called) {
  auto& [first, second] = circuit->ends;
  if (!first.stream.write_message(hop_connected(limits_.circuit))) {
    circuits_.erase(circuit);
    return;
  }
  second.stream = std::move(called);
  circuit->deadline.start(limits_.circuit.duration,
                          [this, circuit] { cut(circuit, "max_circuit_duration"); });
  forward(circuit, first, second);
  forward(circuit, second, first);
}

/// Reads no faster than the other end takes, so a circuit holds at most a window each way.
void RelayService::forward(CircuitRef circuit, End& from, End& to) {
  const auto on_data = [this, circuit, &from, &to](std::string_view data) {
    from.bytes_sent += data.size();
    if (from.bytes_sent > limits_.circuit.bytes) return cut(circuit, "max_circuit_bytes");
    if (auto sent = to.stream.write(data); !sent) return cut(circuit, sent.error().message);
    if (to.stream.queued_bytes() > 0) from.stream.pause();
  };
  const auto on_end = [this, circuit, &from, &to] {
    from.has_ended = true;
    to.stream.close();
    if (to.has_ended) circuits_.erase(circuit);
  };
  const auto on_error = [this, circuit, &to](const Error& /*why*/) {
    to.stream.close();  // not a reset, since the queue may hold the peer's goodbye
    circuits_.erase(circuit);
  };
  from.stream.listen(
      {.on_data = on_data, .on_end = on_end, .on_error = on_error, .on_drained = [&to] {
         to.stream.resume();
       }});
  from.stream.resume();
}

void RelayService::cut(CircuitRef circuit, std::string_view limit) {
  log_(LogLevel::debug, "ended the circuit from {} to {}: {}", circuit->ends[0].peer.to_string(),
       circuit->ends[1].peer.to_string(), limit);
  circuits_.erase(circuit);
}

std::size_t RelayService::circuits_of(const PeerId& peer) const {
  return std::ranges::count_if(circuits_, [&](const Circuit& circuit) {
    return circuit.ends[0].peer == peer || circuit.ends[1].peer == peer;
  });
}

void RelayService::refuse(Stream stream, RelayStatus status, std::string_view limit,
                          std::size_t value) {
  const auto now = Clock::now();
  const bool quiet = now < quiet_until_;
  if (!quiet) quiet_until_ = now + kWarningGap;
  log_(quiet ? LogLevel::debug : LogLevel::warning,
       "cannot relay for {}: the relay is at its {}, {}", stream.peer().to_string(), limit, value);
  answer_and_close(std::move(stream), hop_status(status));
}

}  // namespace hivekad::net
