#include "hivemind/messages.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include <hivekad/errors.hpp>

#include "core/varint.hpp"
#include "net/wire/fields.hpp"

namespace hivekad::hivemind {
namespace {

using net::bytes_field;
using net::Fields;
using net::number_field;

constexpr std::uint32_t kType = 1;
enum RequestField : std::uint32_t {
  kConnect = 2,
  kOpenStream = 3,
  kAddStreamHandler = 4,
  kDisconnect = 7,
  kRemoveStreamHandler = 9,
};
enum ReplyField : std::uint32_t { kError = 2, kStreamInfo = 3, kIdentity = 4, kListedPeer = 6 };
enum ReplyType : std::uint64_t { kSuccess = 0, kFailure = 1 };

constexpr std::uint32_t kCallId = 1;
enum ClientField : std::uint32_t { kAdd = 2, kCall = 3, kAnswer = 4, kCancel = 5, kRemove = 6 };
enum ServerField : std::uint32_t { kOutcome = 2, kIncomingCall = 3, kDaemonError = 4 };
enum OutcomeField : std::uint32_t { kPayload = 1, kHandlerError = 2 };

constexpr std::uint64_t kUnixProtocol = 400;
constexpr std::size_t kMaxListItems = 256;
constexpr std::chrono::seconds kUsualTimeout(60);
constexpr std::chrono::seconds kLongestTimeout = std::chrono::hours(24);

bool has(const Fields& fields, std::uint32_t field) {
  return !fields.repeated(field).empty();
}

/// Zero and negative numbers ask for the default.
Duration timeout_of(std::optional<std::uint64_t> field) {
  const std::chrono::seconds given(static_cast<std::int64_t>(field.value_or(0)));
  return given.count() > 0 ? std::min(given, kLongestTimeout) : kUsualTimeout;
}

/// The body of a request about a peer is {1: peer, 2: addresses or names, 3: seconds}.
Result<Request> about_peer(Request::Type type, const Fields& body) {
  const auto peer = PeerId::from_bytes(body.bytes(1));
  if (!peer) return peer.error();
  Request request{.type = type, .peer = *peer, .timeout = timeout_of(body.number(3))};
  (type == Request::Type::open_stream ? request.names : request.addresses) = body.repeated(2);
  return request;
}

/// The body of a request about handlers is {1: address, 2: names, 3: balanced}.
Result<Request> about_handlers(Request::Type type, const Fields& body) {
  std::string_view address = body.bytes(1);
  const auto path = take_varint(address) == kUnixProtocol ? take_prefixed(address) : std::nullopt;
  if (!path || !address.empty()) {
    return fail(ErrorCode::unsupported, "a stream handler's address must be /unix/PATH");
  }
  return Request{.type = type,
                 .names = body.repeated(2),
                 .listener = *path,
                 .is_balanced = body.number(3).value_or(0) != 0};
}

Result<Request> request_of(const Fields& fields) {
  using Type = Request::Type;
  const auto number = fields.number(kType);
  if (!number) return fail(ErrorCode::malformed, "the message is not a request");
  const auto type = static_cast<Type>(std::min<std::uint64_t>(*number, INT32_MAX));
  switch (type) {
    case Type::identify:
    case Type::list_peers:
    case Type::upgrade:
      return Request{.type = type};
    case Type::connect:
      return about_peer(type, fields.message(kConnect));
    case Type::open_stream:
      return about_peer(type, fields.message(kOpenStream));
    case Type::disconnect:
      return about_peer(type, fields.message(kDisconnect));
    case Type::add_handler:
      return about_handlers(type, fields.message(kAddStreamHandler));
    case Type::remove_handler:
      return about_handlers(type, fields.message(kRemoveStreamHandler));
  }
  return fail(ErrorCode::unsupported, "requests of type {} are not supported", *number);
}

}  // namespace

Result<Request> Request::parse(std::string_view message) {
  auto request = request_of(Fields(message));
  if (!request) return request;
  const std::size_t items = std::max(request->names.size(), request->addresses.size());
  if (items > kMaxListItems) {
    return fail(ErrorCode::refused, "{} names or addresses in one request are over the limit of {}",
                items, kMaxListItems);
  }
  if (request->type == Type::open_stream && request->names.empty()) {
    return fail(ErrorCode::malformed, "the request names no protocol");
  }
  return request;
}

std::string encode_success() {
  return number_field(kType, kSuccess);
}

std::string encode_failure(std::string_view why) {
  return number_field(kType, kFailure) + bytes_field(kError, bytes_field(1, why));
}

std::string encode_identity(const PeerId& peer, const std::vector<std::string>& addresses) {
  std::string identity = bytes_field(1, peer.bytes());
  for (const std::string& address : addresses) identity += bytes_field(2, address);
  return encode_success() + bytes_field(kIdentity, identity);
}

std::string encode_listed_peer(const PeerId& peer, std::string_view address) {
  return bytes_field(kListedPeer, bytes_field(1, peer.bytes()) + bytes_field(2, address));
}

std::string encode_stream_info(const PeerId& peer, std::string_view address,
                               std::string_view name) {
  return bytes_field(1, peer.bytes()) + bytes_field(2, address) + bytes_field(3, name);
}

std::string encode_stream_opened(std::string_view stream_info) {
  return encode_success() + bytes_field(kStreamInfo, stream_info);
}

Result<SessionMessage> SessionMessage::parse(std::string_view message) {
  const Fields fields(message);
  if (has(fields, kCall)) {
    const Fields call = fields.message(kCall);
    const auto peer = PeerId::from_bytes(call.bytes(1));
    if (!peer) return peer.error();
    return SessionMessage{
        .type = Type::call, .peer = *peer, .name = call.bytes(2), .payload = call.bytes(3)};
  }
  if (has(fields, kAnswer)) {
    const Fields answer = fields.message(kAnswer);
    const bool has_failed = has(answer, kHandlerError);
    return SessionMessage{.type = has_failed ? Type::failure : Type::reply,
                          .payload = answer.bytes(has_failed ? kHandlerError : kPayload)};
  }
  if (has(fields, kAdd)) {
    const Fields handler = fields.message(kAdd);
    return SessionMessage{.type = Type::add_handler,
                          .name = handler.bytes(1),
                          .is_balanced = handler.number(2).value_or(0) != 0};
  }
  if (has(fields, kRemove)) {
    return SessionMessage{.type = Type::remove_handler, .name = fields.message(kRemove).bytes(1)};
  }
  if (has(fields, kCancel)) return SessionMessage{.type = Type::cancel};
  return fail(ErrorCode::malformed, "the message is of no known kind");
}

std::optional<std::string_view> call_id_of(std::string_view message) {
  // Protobuf's encoders write fields in the order of their numbers, so the id comes first.
  const std::string_view id = Fields(message.substr(0, 2 + kCallIdBytes)).bytes(kCallId);
  return id.size() == kCallIdBytes ? std::optional(id) : std::nullopt;
}

std::string encode_done(std::string_view id) {
  return bytes_field(kCallId, id);
}

std::string encode_outcome(std::string_view id, const Result<std::string>& outcome) {
  if (outcome) return encode_done(id) + bytes_field(kOutcome, bytes_field(kPayload, *outcome));
  const auto& [code, why] = outcome.error();
  return encode_done(id) + (code == ErrorCode::handler_failed
                                ? bytes_field(kOutcome, bytes_field(kHandlerError, why))
                                : bytes_field(kDaemonError, bytes_field(1, why)));
}

std::string encode_call(std::string_view id, const PeerId& caller, std::string_view name,
                        std::string_view payload) {
  const std::string call =
      bytes_field(1, caller.bytes()) + bytes_field(2, name) + bytes_field(3, payload);
  return encode_done(id) + bytes_field(kIncomingCall, call);
}

std::string encode_cancel(std::string_view id) {
  return encode_done(id) + bytes_field(kCancel, {});
}

}  // namespace hivekad::hivemind
