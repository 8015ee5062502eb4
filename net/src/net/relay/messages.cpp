#include "net/relay/messages.hpp"

#include <hivekad/errors.hpp>

#include "net/wire/fields.hpp"

namespace hivekad::net {
namespace {

enum Field : std::uint32_t { kType = 1, kPeer = 2 };
enum HopField : std::uint32_t { kReservation = 3, kHopLimit = 4, kHopStatus = 5 };
enum StopField : std::uint32_t { kStopLimit = 3, kStopStatus = 4 };
enum PeerField : std::uint32_t { kId = 1 };
enum ReservationField : std::uint32_t { kExpiration = 1, kAddress = 2 };
enum LimitField : std::uint32_t { kSeconds = 1, kBytes = 2 };

enum HopType : std::uint64_t { kHopReserves = 0, kHopConnects = 1, kHopAnswers = 2 };
enum StopType : std::uint64_t { kStopConnects = 0, kStopAnswers = 1 };

using Type = RelayMessage::Type;

RelayMessage read_connect(const Fields& fields) {
  const auto peer = PeerId::from_bytes(fields.message(kPeer).bytes(kId));
  return peer ? RelayMessage{.type = Type::connect, .peer = *peer} : RelayMessage{};
}

RelayMessage read_status(const Fields& fields, std::uint32_t field) {
  return {.type = Type::status, .status = RelayStatus{fields.number(field).value_or(0)}};
}

std::string peer_field(const PeerId& peer) {
  return bytes_field(kPeer, bytes_field(kId, peer.bytes()));
}

std::string limit_field(std::uint32_t field, CircuitLimit limit) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(limit.duration).count();
  return bytes_field(field, number_field(kSeconds, seconds) + number_field(kBytes, limit.bytes));
}

}  // namespace

Error relay_error(RelayStatus status) {
  switch (status) {
    case RelayStatus::reservation_refused:
      return {ErrorCode::refused, "the relay refused the reservation"};
    case RelayStatus::over_limit:
      return {ErrorCode::refused, "the relay is at one of its limits"};
    case RelayStatus::permission_denied:
      return {ErrorCode::refused, "the relay does not permit that"};
    case RelayStatus::connection_failed:
      return {ErrorCode::unreachable, "the relay could not reach the peer"};
    case RelayStatus::no_reservation:
      return {ErrorCode::unreachable, "the peer has no reservation on that relay"};
    case RelayStatus::none:
      return {ErrorCode::malformed, "the relay's answer has no status"};
    default:
      return fail(ErrorCode::malformed, "the relay answered with status {}",
                  static_cast<std::uint64_t>(status));
  }
}

RelayMessage decode_hop(std::string_view message) {
  const Fields fields(message);
  const auto type = fields.number(kType);
  if (type == kHopReserves) return {.type = Type::reserve};
  if (type == kHopConnects) return read_connect(fields);
  if (type != kHopAnswers) return {};
  RelayMessage answer = read_status(fields, kHopStatus);
  answer.expiration =
      static_cast<UnixTime>(fields.message(kReservation).number(kExpiration).value_or(0));
  return answer;
}

RelayMessage decode_stop(std::string_view message) {
  const Fields fields(message);
  const auto type = fields.number(kType);
  if (type == kStopConnects) return read_connect(fields);
  return type == kStopAnswers ? read_status(fields, kStopStatus) : RelayMessage{};
}

std::string hop_reserve() {
  return number_field(kType, kHopReserves);
}

std::string hop_connect(const PeerId& target) {
  return number_field(kType, kHopConnects) + peer_field(target);
}

std::string hop_status(RelayStatus status) {
  return number_field(kType, kHopAnswers) +
         number_field(kHopStatus, static_cast<std::uint64_t>(status));
}

std::string hop_reserved(UnixTime expiration, std::span<const Multiaddr> relay,
                         CircuitLimit limit) {
  std::string reservation = number_field(kExpiration, static_cast<std::uint64_t>(expiration));
  for (const Multiaddr& address : relay) reservation += bytes_field(kAddress, address.bytes());
  return hop_connected(limit) + bytes_field(kReservation, reservation);
}

std::string hop_connected(CircuitLimit limit) {
  return hop_status(RelayStatus::ok) + limit_field(kHopLimit, limit);
}

std::string stop_connect(const PeerId& caller, CircuitLimit limit) {
  return number_field(kType, kStopConnects) + peer_field(caller) + limit_field(kStopLimit, limit);
}

std::string stop_status(RelayStatus status) {
  return number_field(kType, kStopAnswers) +
         number_field(kStopStatus, static_cast<std::uint64_t>(status));
}

}  // namespace hivekad::net
