#include "hivemind/requests.hpp"

#include <utility>

#include <hivekad/address.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/inspector.hpp>
#include <hivekad/text.hpp>

#include "hivemind/relay.hpp"
#include "hivemind/session.hpp"

namespace hivekad::hivemind {
namespace {

Error not_supported(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : " ") + printable(name);
  return fail(ErrorCode::unsupported, "failed to negotiate protocol: protocols not supported: [{}]",
              list);
}

}  // namespace

void Requests::read_next() {
  const auto message = socket_->take_message();
  if (!message) return close();
  if (!*message) return socket_->read(while_open([this] { read_next(); }));
  const auto& [bytes, too_long] = **message;
  const Result<Request> request = too_long ? *too_long : Request::parse(bytes);
  request ? answer(*request) : reply(request.error());
}

void Requests::answer(const Request& request) {
  using Type = Request::Type;
  switch (request.type) {
    case Type::identify:
      return reply(identity());
    case Type::list_peers:
      return reply(list_of_peers());
    case Type::connect:
      return connect(request);
    case Type::disconnect:
      server_.node.disconnect(request.peer);
      return reply(encode_success());
    case Type::open_stream:
      if (request.peer == server_.node.peer_id()) return reply(dial_to_self());
      return open_stream({.peer = request.peer,
                          .names = {request.names.begin(), request.names.end()},
                          .deadline = Instant::clock::now() + request.timeout});
    case Type::add_handler:
    case Type::remove_handler:
      return reply(change_handlers(request));
    case Type::upgrade:
      socket_->send(encode_success());
      return server_.add<Session>(release_socket()).start();
  }
}

void Requests::reply(std::string_view message) {
  socket_->send(message);
  socket_->when_drained(while_open([this] { read_next(); }));
}

void Requests::reply(const Result<>& outcome) {
  reply(outcome ? encode_success() : encode_failure(in_daemons_words(outcome.error()).message));
}

std::string Requests::identity() const {
  std::vector<std::string> addresses = server_.node.addresses();
  for (std::string& address : addresses) address = binary_address(address);
  return encode_identity(server_.node.peer_id(), addresses);
}

std::string Requests::list_of_peers() const {
  std::string message = encode_success();
  for (const Connection& connection : server_.node.connections()) {
    message += encode_listed_peer(connection.peer_id, binary_address(connection.address));
  }
  return message;
}

void Requests::connect(const Request& request) {
  if (request.peer == server_.node.peer_id()) return reply(dial_to_self());
  Callee callee(request.peer);
  for (const std::string_view bytes : request.addresses) {
    // One of a transport that we do not know may stand beside one that we can dial.
    if (const auto address = Address::from_bytes(bytes)) callee.addresses.push_back(address->text);
  }
  const auto on_identified = [this](const Result<PeerIdentity>& identity) {
    reply(identity ? Result<>() : identity.error());
  };
  Inspector(server_.node)
      .async_identify(callee, {request.timeout, over_.get_token()}, while_open(on_identified));
}

void Requests::open_stream(const Opening& opening) {
  const auto done = [this, opening](Result<Stream> stream) {
    on_opened(opening, std::move(stream));
  };
  server_.endpoint.async_open_stream(opening.peer, opening.names[opening.tried],
                                     {opening.deadline - Instant::clock::now(), over_.get_token()},
                                     while_open(done));
}

void Requests::on_opened(Opening opening, Result<Stream> stream) {
  if (stream) {
    socket_->send(encode_stream_opened(describe(*stream, opening.names[opening.tried])));
    return server_.add<Relay>(release_socket(), std::move(*stream)).start();
  }
  if (stream.error().code != ErrorCode::unsupported) return reply(stream.error());
  if (++opening.tried == opening.names.size()) return reply(not_supported(opening.names));
  open_stream(opening);
}

Result<> Requests::change_handlers(const Request& request) {
  const Handlers::Target listener = std::string(request.listener);
  for (const std::string_view name : request.names) {
    auto changed = request.type == Request::Type::add_handler
                       ? server_.handlers.add(std::string(name), listener, request.is_balanced)
                       : server_.handlers.remove(std::string(name), listener);
    if (!changed) return changed;
  }
  return {};
}

}  // namespace hivekad::hivemind
