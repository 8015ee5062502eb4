// What clients send on the control socket: plain requests, and the messages of a session.

#include <algorithm>
#include <functional>

#include "core/varint.hpp"
#include "fuzz/harness.hpp"
#include "hivemind/messages.hpp"
#include "net/wire/fields.hpp"

namespace hivekad::fuzz {
namespace {

using namespace hivemind;
using net::bytes_field;
using net::Fields;
using net::number_field;

bool is_inside(std::string_view whole, std::string_view part) {
  const std::less_equal<> in_order;
  return part.empty() ||
         (in_order(whole.begin(), part.begin()) && in_order(part.end(), whole.end()));
}

void read_request(std::string_view input) {
  const auto request = Request::parse(input);
  if (!accepted(request)) {
    const std::string reply = encode_failure(request.error().message);
    return require(Fields(reply).message(2).bytes(1) == request.error().message,
                   "an error reaches the client");
  }
  const auto is_in_input = std::bind_front(is_inside, input);
  require(std::ranges::all_of(request->names, is_in_input) &&
              std::ranges::all_of(request->addresses, is_in_input) &&
              is_in_input(request->listener),
          "a request's views are of its message");
  require(request->timeout >= Duration::zero() && request->timeout < kForever,
          "a timeout is bounded");
  require(request->type != Request::Type::open_stream || !request->names.empty(),
          "a stream has a name");
}

void read_session_message(std::string_view input) {
  const auto id = call_id_of(input);
  if (!id) return;
  require(call_id_of(encode_cancel(*id)) == id, "an id survives a round trip");
  const auto message = SessionMessage::parse(input);
  if (!accepted(message) || message->type != SessionMessage::Type::call) return;
  // A call has one form in both directions.
  const std::string passed = encode_call(*id, message->peer, message->name, message->payload);
  const SessionMessage again = SessionMessage::parse(passed).value();
  require(again.peer == message->peer && again.name == message->name &&
              again.payload == message->payload,
          "a call survives a round trip");
}

}  // namespace

std::vector<Parser> parsers() {
  const PeerId peer = fixed_key(1).peer_id();
  const std::string about_peer =
      bytes_field(1, peer.bytes()) + bytes_field(2, "name") + number_field(3, 5);
  std::string listener = "\x90\x03";
  append_prefixed(listener, "/tmp/client.sock");
  const std::string about_handler =
      bytes_field(1, listener) + bytes_field(2, "name") + number_field(3, 1);
  const auto request = [](std::uint64_t type, std::uint32_t field, std::string_view body) {
    return number_field(1, type) + bytes_field(field, body);
  };
  const std::string id(kCallIdBytes, 'i');
  const auto in_session = [&](std::uint32_t field, std::string_view body) {
    return encode_done(id) + bytes_field(field, body);
  };
  return {
      {read_request,
       {number_field(1, 0), request(1, 2, about_peer), request(2, 3, about_peer),
        request(7, 7, about_peer), request(3, 4, about_handler), request(10, 9, about_handler)}},
      {read_session_message,
       {encode_call(id, peer, "name", "payload"), encode_cancel(id),
        in_session(2, bytes_field(1, "name") + number_field(2, 1)),
        in_session(4, bytes_field(2, "error")), in_session(6, bytes_field(1, "name"))}}};
}

}  // namespace hivekad::fuzz
