#include "hivemind/session.hpp"

#include <utility>

#include <hivekad/errors.hpp>

namespace hivekad::hivemind {
namespace {

/// A client's calls under way, and their requests. A call past either limit is refused. It cannot
/// wait instead, because the answers that other calls need would wait behind it.
constexpr std::size_t kMaxOutgoingCalls = 16384;
constexpr std::size_t kMaxOutgoingBytes = std::size_t{1} << 30;
/// While a client has this much to read, it is not listened to, and gets no calls from peers.
constexpr std::size_t kBehindAtBytes = 64 << 20;
/// Past this, the replies to its own calls are replaced by errors.
constexpr std::size_t kMaxUnsentBytes = 256 << 20;

Error in_petals_words(const Error& error) {
  // Petals compares with this text, which an older Go daemon gave, to tell that a server is alive.
  if (error.code == ErrorCode::unsupported) return {error.code, "protocol not supported"};
  return in_daemons_words(error);
}

}  // namespace

void Session::start() {
  ++server_.sessions.open;
  ++server_.sessions.total;
  const auto self = shared_from_this();
  read_messages();
}

void Session::close() {
  const auto self = shared_from_this();
  // hivemind does not fail the calls that are waiting when its connection ends.
  const Error closed{ErrorCode::cancelled, "the control socket has closed"};
  for (auto& [id, call] : std::exchange(outgoing_, {})) {
    socket_->send(encode_outcome(id, closed));
    call.stop.request_stop();
  }
  Conversation::close();
  --server_.sessions.open;
  server_.handlers.remove_all(this);
  for (const auto& [id, call] : std::exchange(incoming_, {})) {
    call.respond(Error{ErrorCode::handler_failed, "the handler's process has gone"});
  }
}

void Session::read_messages() {
  const auto go_on = while_open([this] { read_messages(); });
  while (socket_) {
    if (socket_->unsent() >= kBehindAtBytes) return socket_->when_drained(go_on);
    const auto next = socket_->take_message();
    if (!next) return close();
    if (!*next) return socket_->read(go_on);
    const auto& [bytes, too_long] = **next;
    const auto id = call_id_of(bytes);
    if (!id) return close();
    const Result<SessionMessage> message = too_long ? *too_long : SessionMessage::parse(bytes);
    message ? handle(std::string(*id), *message) : refuse(std::string(*id), message.error());
  }
}

void Session::handle(const std::string& id, const SessionMessage& message) {
  using Type = SessionMessage::Type;
  Handlers& handlers = server_.handlers;
  switch (message.type) {
    case Type::add_handler:
      return acknowledge(id, handlers.add(std::string(message.name), this, message.is_balanced));
    case Type::remove_handler:
      return acknowledge(id, handlers.remove(std::string(message.name), this));
    case Type::call:
      return place_call(id, message);
    case Type::cancel:
      if (end_outgoing(id)) socket_->send(encode_cancel(id));
      return;
    case Type::reply:
      answer_incoming(id, std::string(message.payload));
      return;
    case Type::failure:
      answer_incoming(id, Error{ErrorCode::handler_failed, std::string(message.payload)});
      return;
  }
}

/// Whoever is waiting for a message that cannot be used gets the error: a peer, or the client.
void Session::refuse(const std::string& id, const Error& why) {
  if (!answer_incoming(id, why.within("the handler's reply"))) acknowledge(id, why);
}

void Session::acknowledge(const std::string& id, const Result<>& outcome) {
  socket_->send(outcome ? encode_done(id) : encode_outcome(id, outcome.error()));
}

Result<> Session::check_call(const std::string& id, const SessionMessage& call) const {
  if (call.peer == server_.node.peer_id()) return dial_to_self();
  if (outgoing_.contains(id)) return fail(ErrorCode::refused, "a call with this id is under way");
  if (outgoing_.size() == kMaxOutgoingCalls) {
    return fail(ErrorCode::refused, "this client has {} calls under way, which is the limit",
                kMaxOutgoingCalls);
  }
  const std::size_t bytes = outgoing_bytes_ + call.name.size() + call.payload.size();
  if (bytes > kMaxOutgoingBytes) {
    return fail(ErrorCode::refused, "{} bytes of calls under way are over the limit of {}", bytes,
                kMaxOutgoingBytes);
  }
  return {};
}

void Session::place_call(const std::string& id, const SessionMessage& call) {
  if (const auto allowed = check_call(id, call); !allowed) return acknowledge(id, allowed);
  OutgoingCall& outgoing = outgoing_[id];
  outgoing.bytes = call.name.size() + call.payload.size();
  outgoing_bytes_ += outgoing.bytes;
  const std::stop_token stop = outgoing.stop.get_token();
  const auto done = [this, id, stop](Result<std::string> outcome) {
    // The client may have cancelled the call, and used its id again.
    if (!stop.stop_requested()) on_outcome(id, std::move(outcome));
  };
  server_.endpoint.async_call_unary(call.peer, std::string(call.name), std::string(call.payload),
                                    {kForever, stop}, while_open(done));
}

void Session::on_outcome(const std::string& id, Result<std::string> outcome) {
  end_outgoing(id);
  if (!outcome) {
    outcome = in_petals_words(outcome.error());
  } else if (socket_->unsent() + outcome->size() > kMaxUnsentBytes) {
    outcome = fail(ErrorCode::refused, "the reply was dropped: this client has {} bytes to read",
                   socket_->unsent());
  }
  socket_->send(encode_outcome(id, outcome));
}

bool Session::end_outgoing(const std::string& id) {
  const auto call = outgoing_.extract(id);
  if (!call) return false;
  outgoing_bytes_ -= call.mapped().bytes;
  call.mapped().stop.request_stop();
  return true;
}

bool Session::pass_call(std::string_view name, const Caller& caller, std::string_view request,
                        const Responder<std::string>& respond) {
  if (socket_->unsent() >= kBehindAtBytes) return false;
  const std::string id = fmt::format("{:0{}x}", ++incoming_count_, kCallIdBytes);
  socket_->send(encode_call(id, caller.peer, name, request));
  IncomingCall& call = incoming_[id];
  call.respond = respond;
  const auto cancel = while_open([this, id] {
    if (answer_incoming(id, call_cancelled())) socket_->send(encode_cancel(id));
  });
  // Posted, since it destroys the stop_callback.
  call.on_abandoned.emplace(caller.stop, [&node = server_.node, cancel] { node.post(cancel); });
  return true;
}

bool Session::answer_incoming(const std::string& id, Result<std::string> reply) {
  const auto call = incoming_.extract(id);
  if (!call) return false;
  call.mapped().on_abandoned.reset();
  call.mapped().respond(std::move(reply));
  return true;
}

}  // namespace hivekad::hivemind
