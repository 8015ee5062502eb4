#include "net/host/stream_state.hpp"

#include <utility>

#include <hivekad/errors.hpp>

#include "net/host/connection.hpp"
#include "net/wire/identify.hpp"

namespace hivekad::net {
namespace {

Error handler_threw() {
  return {ErrorCode::local_failure, "one of the stream's callbacks threw an exception"};
}

}  // namespace

Result<> check_queue(std::size_t total, std::size_t limit) {
  if (total <= limit) return {};
  return fail(ErrorCode::refused, "{} bytes queued for one peer are over max_queued_bytes, {}",
              total, limit);
}

StreamState::StreamState(const Context& context, const PeerId& peer,
                         std::optional<std::string_view> protocol)
    : loop_(context.loop),
      max_queued_bytes_(context.limits.max_queued_bytes),
      peer_(peer),
      is_incoming_(!protocol),
      catch_up_(context.loop, [this] { shared_from_this()->catch_up(); }) {
  if (protocol) {
    proposal_.emplace(std::string(*protocol));
    held_.emplace();
  } else {
    selection_.emplace();
    idle_ = true;  // or a peer could pin its connection by never naming a protocol
  }
}

template <class Event, class... Args>
void StreamState::tell(Event StreamEvents::* event, const Args&... args) {
  const auto events = events_;
  if (!events || !((*events).*event)) return;
  if (!loop_.catch_bugs([&] { ((*events).*event)(args...); })) fail(handler_threw());
}

void StreamState::start(Connection& connection, StreamId id) {
  connection_ = &connection;
  id_ = id;
  remote_address_ = connection.remote_address();
  link_ = connection.link();
  if (!proposal_) return;
  connection.write(id, {}, proposal_->opening());
  // A peer that refuses reads our data as further proposals, so data goes ahead of the answer
  // only where a refusal is not expected.
  if (connection.peer().supports(proposal_->protocol())) allow_writes();
}

void StreamState::allow_writes() {
  if (!held_) return;
  const std::string held = *std::exchange(held_, std::nullopt);
  if (!held.empty()) {
    if (auto room = connection_->check_room(held.size()); !room) return fail_later(room.error());
    connection_->write(id_, {}, held);
    wake();
  }
  if (closed_) connection_->sending().finish(id_);
  if (abandoned_) abandon();
}

void StreamState::negotiate(std::string_view& data) {
  const std::size_t size = data.size();
  proposal_ ? read_verdict(data) : read_proposals(data);
  if (connection_ != nullptr) connection_->sending().consume(id_, size - data.size());
}

void StreamState::read_verdict(std::string_view& data) {
  const auto agreed = proposal_->read(data);
  if (agreed && !*agreed) return;
  const std::string& protocol = proposal_->protocol();
  auto& listed = connection_->peer().identity.protocols;
  if (!agreed) {
    if (agreed.error().code == ErrorCode::unsupported) std::erase(listed, protocol);
    return fail(agreed.error());
  }
  if (held_ && !connection_->peer().supports(protocol) && listed.size() < kMaxPeerProtocols) {
    listed.push_back(protocol);
  }
  proposal_.reset();
  allow_writes();
  if (!dead()) tell(&StreamEvents::on_open);
}

void StreamState::read_proposals(std::string_view& data) {
  const auto& handlers = connection_->context().handlers;
  std::string answer;
  const auto chosen = selection_->read(data, answer, [&](std::string_view name) {
    return handlers.contains(name) &&
           connection_->context().gater.may_use(connection_->peer().id, name);
  });
  if (!answer.empty()) connection_->write(id_, {}, answer);
  if (!chosen) return fail(chosen.error());
  if (!*chosen) return;
  selection_.reset();
  idle_ = false;
  const Host::Handler handler = handlers.find(**chosen)->second;  // it may remove itself
  if (!loop_.catch_bugs([&] { handler(Stream(shared_from_this())); })) fail(handler_threw());
}

void StreamState::receive(std::string_view data) {
  if (proposal_ || selection_) negotiate(data);
  if (connection_ == nullptr) return;
  if (inbox_.empty()) deliver(data);
  if (connection_ == nullptr) return;
  inbox_.append(data);
  count_unread();
}

void StreamState::deliver(std::string_view& data) {
  const std::size_t size = data.size();
  while (listening()) {
    if (!events_->on_message) {
      if (!data.empty()) tell(&StreamEvents::on_data, std::exchange(data, {}));
      break;
    }
    if (!deliver_message(data)) break;
  }
  if (connection_ != nullptr && size > data.size()) {
    connection_->sending().consume(id_, size - data.size());
  }
}

/// Says whether there was one, and the time for it.
bool StreamState::deliver_message(std::string_view& data) {
  // Held, since the event may close the connection.
  const auto paced =
      is_incoming_ && connection_ != nullptr ? connection_->shared_from_this() : nullptr;
  if (paced && !data.empty() && !paced->scheduler().may_serve(id_)) return false;
  using Oversized = MessageReader::Oversized;
  const auto message = messages_.next(data, events_->max_message_bytes,
                                      events_->on_oversized ? Oversized::cut : Oversized::fail);
  if (!message) fail(message.error());
  if (!message || !*message) return false;

  const auto start = paced ? Clock::now() : Clock::time_point();
  if (const auto size = messages_.cut_from()) {
    tell(&StreamEvents::on_oversized, *size, **message);
  } else {
    tell(&StreamEvents::on_message, **message);
  }
  if (paced && !paced->closed()) paced->scheduler().served(start);
  return true;
}

void StreamState::count_unread() {
  if (connection_ == nullptr) return;
  const std::size_t before = std::exchange(unread_, inbox_.size() + messages_.buffered());
  if (auto room = connection_->count_unread(before, unread_); !room) fail(room.error());
}

void StreamState::receive_end() {
  if (proposal_ || selection_) {
    return fail(
        {ErrorCode::unreachable, "the peer closed the stream before a protocol was agreed"});
  }
  input_ = Input::ending;
  catch_up();
}

void StreamState::catch_up() {
  if (!inbox_.empty() && listening()) {
    std::string_view data = inbox_.view();
    deliver(data);
    inbox_.drop(inbox_.size() - data.size());
    count_unread();
  }
  if (backlogged_ && !dead() && queued_bytes() == 0) {
    backlogged_ = false;
    tell(&StreamEvents::on_drained);
  }
  if (input_ == Input::ending && inbox_.empty() && listening()) {
    if (messages_.buffered() > 0) {
      die({ErrorCode::malformed, "the stream ended in the middle of a message"});
    } else {
      input_ = Input::ended;
      tell(&StreamEvents::on_end);
    }
  }
  if (!dead()) return finish_if_done();
  // Dropping the events also frees an owner that they keep alive.
  const auto events = std::exchange(events_, nullptr);
  if (!events) return;
  silenced_ = true;
  if (events->on_error) loop_.catch_bugs([&] { events->on_error(*error_); });
}

/// A stream that has ended both ways frees its place, even if its handle lives on.
void StreamState::finish_if_done() {
  if (!closed_ || input_ == Input::open || queued_bytes() > 0) return;
  if (connection_ != nullptr) {
    connection_->sending().abandon(id_);
    if (!inbox_.empty()) wake();  // it loses its place in the connection's line
  }
  detach();
  if (input_ != Input::ended) return;
  silenced_ = true;
  events_.reset();
}

void StreamState::fail(const Error& error) {
  if (dead()) return;
  die(error);
  catch_up();
}

void StreamState::fail_later(const Error& error) {
  die(error);
  wake();
}

void StreamState::cut_off(Disconnect how, const Error& why) {
  connection_ = nullptr;
  disconnect_ = how;
  die(why);
}

void StreamState::die(const Error& error) {
  if (dead()) return;
  error_ = error;
  held_.reset();
  if (connection_ != nullptr) connection_->sending().reset(id_);
  detach();
}

void StreamState::detach() {
  Connection* connection = std::exchange(connection_, nullptr);
  if (connection == nullptr) return;
  connection->count_unread(std::exchange(unread_, 0), 0).value();
  connection->detach(id_);
}

void StreamState::listen(StreamEvents events) {
  if (silenced_) return;
  if (dead() || !inbox_.empty() || input_ == Input::ending) wake();
  events_ = std::make_shared<const StreamEvents>(std::move(events));
}

Result<> StreamState::write(std::string_view head, std::string_view body) {
  if (dead()) return *error_;
  if (closed_) return Error{ErrorCode::invalid_argument, "the stream is closed for writing"};
  const std::size_t size = head.size() + body.size();
  auto room =
      held_ ? check_queue(held_->size() + size, max_queued_bytes_) : connection_->check_room(size);
  if (!room) return room;
  const std::size_t waiting =
      held_ ? held_->append(head).append(body).size() : connection_->write(id_, head, body);
  backlogged_ = backlogged_ || waiting > 0;
  return {};
}

bool StreamState::lend(std::string_view data) {
  if (dead() || closed_ || held_) return false;
  connection_->sending().lend(id_, data);
  backlogged_ = backlogged_ || !data.empty();
  return true;
}

std::size_t StreamState::queued_bytes() const {
  if (held_) return held_->size();
  return connection_ == nullptr ? 0 : connection_->session().waiting(id_);
}

void StreamState::close() {
  if (dead() || std::exchange(closed_, true) || held_) return;
  connection_->sending().finish(id_);
  if (input_ != Input::open) wake();
}

void StreamState::reset() {
  die({ErrorCode::cancelled, "the stream was reset"});
  silenced_ = true;
  events_.reset();
}

void StreamState::abandon() {
  if (!closed_) return reset();
  abandoned_ = silenced_ = idle_ = true;
  if (!held_ && connection_ != nullptr) {
    // What we hold unread will never be read, and must not keep the peer from finishing.
    connection_->sending().consume(id_, inbox_.size());
    connection_->sending().abandon(id_);
    detach();
  }
  events_.reset();
}

}  // namespace hivekad::net
