#include "net/host/connection.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

#include "net/host/stream_state.hpp"
#include "net/thread_buffer.hpp"

namespace hivekad::net {
namespace {

/// Stream data stops at a batch. Past that, the output grows only by answers to a peer that sends
/// pings or opens streams and never reads.
constexpr std::size_t kMaxOutputBytes = Yamux::kBatchBytes + (std::size_t{1} << 20);

}  // namespace

Connection::Connection(Context& context, SecuredPipe from, std::shared_ptr<PeerInfo> peer,
                       Closed closed)
    : context_(context),
      pipe_(std::move(from.pipe)),
      channel_(std::move(from.secured.channel)),
      early_data_(std::move(from.secured.early_data)),
      session_(from.secured.role, context.limits),
      peer_(std::move(peer)),
      remote_address_(pipe_->remote_address()),
      dialled_(std::move(from.dialled)),
      relayed_(remote_address_.is_circuit()),
      link_(remote_address_.is_loopback() && !relayed_ ? Link::loopback : Link::network),
      closed_(std::move(closed)),
      flush_(context.loop, [this] { flush(); }),
      scheduler_(context.loop, context.scheduler, [this] { catch_up(); }) {
  pipe_->set_reader(*this);
  flush_.schedule();
}

void Connection::attach(const std::shared_ptr<StreamState>& stream) {
  if (stream->dead()) return;
  if (closed()) {
    return stream->fail_later(
        context_.closed
            ? host_closed()
            : fail(ErrorCode::unreachable, "the connection ended as soon as it was made"));
  }
  const auto id = sending().open();
  if (!id) return stream->fail_later(id.error());
  streams_.emplace(*id, stream);
  stream->start(*this, *id);
}

void Connection::close(Disconnect how, const Error& why) {
  if (closed()) return;
  const auto self = shared_from_this();
  if (how == Disconnect::closed_by_us) {
    while (session_.can_fill() && pipe_->queued() == 0) {
      session_.fill_output();
      send_output();
    }
  }
  if (how != Disconnect::closed_by_peer) {
    session_.say_goodbye(how == Disconnect::closed_by_us);
    send_output();
  }
  pipe_.reset();
  backlog_.set(0);

  // No callback may meet a stream that still points here, so all are cut off first.
  const auto streams = std::exchange(streams_, {});
  for (const auto& [id, stream] : streams) stream->cut_off(how, why);
  closed_(*this, how, why);
  for (const auto& [id, stream] : streams) stream->catch_up();
}

void Connection::lose(Disconnect how, const Error& why) {
  close(how, {ErrorCode::unreachable, fmt::format("lost the connection to {}: {}",
                                                  remote_address_.to_string(), why.message)});
}

bool Connection::idle() const {
  return std::ranges::all_of(streams_, [](const auto& entry) { return entry.second->idle(); });
}

Yamux& Connection::sending() {
  flush_.schedule();
  return session_;
}

std::size_t Connection::write(StreamId id, std::string_view head, std::string_view body) {
  last_used_ = Clock::now();
  if (!head.empty()) session_.write(id, head);
  const std::size_t waiting = sending().write(id, body);
  backlog_.set(queued());
  return waiting;
}

Result<> Connection::check_room(std::size_t size) const {
  return check_queue(queued() + size, context_.limits.max_queued_bytes);
}

Result<> Connection::count_unread(std::size_t before, std::size_t after) {
  unread_ = unread_ - before + after;
  if (after <= before || unread_ <= context_.limits.max_unread_bytes) return {};
  return fail(ErrorCode::refused, "{} unread bytes on one connection are over max_unread_bytes, {}",
              unread_, context_.limits.max_unread_bytes);
}

void Connection::detach(StreamId id) {
  streams_.erase(id);
  scheduler_.forget(id);
}

void Connection::catch_up() {
  const auto self = shared_from_this();
  while (const auto id = scheduler_.next_waiting()) {
    const auto found = streams_.find(*id);
    if (found != streams_.end()) std::shared_ptr(found->second)->catch_up();
  }
}

void Connection::on_data(std::span<char> data) {
  const auto self = shared_from_this();
  peer_->last_heard = Clock::now();
  heard_ = true;
  if (!relayed_) context_.traffic.received += data.size();
  while (!closed()) {
    const auto text = channel_.open(data);
    if (!text) return lose(Disconnect::broken, text.error());
    if (!*text) return flush_.schedule();
    receive(**text);
  }
}

void Connection::on_closed(const Error& why) {
  if (heard_ || dialled_.empty()) return lose(Disconnect::broken, why);
  // The dialler speaks last in the handshake, so this is all that it sees of a refusal.
  const auto& member = context_.gater.member;
  lose(Disconnect::broken,
       fail(ErrorCode::unreachable,
            "the peer hung up as soon as it knew who we are (the swarm may be private, with an "
            "allow list that lacks {}, or the peer may be full)",
            (member ? member->peer_id() : context_.id).to_string()));
}

void Connection::receive(std::string_view text) {
  bool used = false;
  while (!closed()) {
    const auto event = session_.next(text);
    if (!event) return lose(Disconnect::broken, event.error());
    if (event->kind == Yamux::Event::Kind::none) break;
    used = used || event->kind == Yamux::Event::Kind::data;
    dispatch(*event);
  }
  if (used) last_used_ = Clock::now();
}

void Connection::dispatch(const Yamux::Event& event) {
  using Kind = Yamux::Event::Kind;
  if (event.kind == Kind::goodbye) {
    return lose(Disconnect::closed_by_peer, {ErrorCode::unreachable, "the peer said goodbye"});
  }
  if (event.kind == Kind::refused) {
    const std::size_t limit = context_.limits.max_streams;
    return context_.log(LogLevel::debug, "refused a stream from {}: {} are over max_streams, {}",
                        remote_address_.to_string(), limit + 1, limit);
  }
  if (event.kind == Kind::opened) {
    const auto stream = std::make_shared<StreamState>(context_, peer_->id);
    streams_.emplace(event.stream, stream);
    return stream->start(*this, event.stream);
  }
  const auto found = streams_.find(event.stream);
  if (found == streams_.end()) return;
  const auto stream = found->second;
  if (event.kind == Kind::data) stream->receive(event.data);
  if (event.kind == Kind::ended) stream->receive_end();
  if (event.kind == Kind::reset)
    stream->fail({ErrorCode::unreachable, "the peer reset the stream"});
}

void Connection::flush() {
  const auto self = shared_from_this();
  if (!early_data_.empty()) receive(std::exchange(early_data_, {}));
  if (closed()) return;
  if (session_.output_size() > kMaxOutputBytes) {
    return lose(Disconnect::broken,
                fail(ErrorCode::refused, "the peer left {} bytes unread, over the limit of {}",
                     session_.output_size(), kMaxOutputBytes));
  }
  if (!yielding_ && pipe_->queued() == 0) send_batch();
  if (!closed()) backlog_.set(queued());
}

void Connection::send_batch() {
  if (session_.can_fill()) last_used_ = Clock::now();
  const std::vector<StreamId> emptied = session_.fill_output();
  if (session_.output_size() >= Yamux::kBatchBytes) {
    yielding_ = true;
    context_.loop.post([weak = weak_from_this()] {
      const auto connection = weak.lock();
      if (!connection) return;
      connection->yielding_ = false;
      connection->flush();
    });
  }
  send_output();
  for (const StreamId id : emptied) {
    if (const auto found = streams_.find(id); found != streams_.end()) found->second->wake();
  }
}

void Connection::send_output() {
  if (session_.output_size() == 0) return;
  // Shared, so that an idle connection has no buffer.
  auto& scratch = thread_buffer<std::string, Connection>();
  std::string_view sealed;
  session_.visit_output(
      [&](std::string_view part) { sealed = channel_.seal(part, scratch, sealed.size()); });
  session_.clear_output();
  if (!relayed_) context_.traffic.sent += sealed.size();
  pipe_->write(sealed);
}

}  // namespace hivekad::net
