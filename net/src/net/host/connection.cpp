#include "net/host/connection.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <hivekad/errors.hpp>

#include "net/host/stream_state.hpp"
#include "net/thread_buffer.hpp"

namespace hivekad::net {
namespace {

/// Stream data stops at a batch. Past that, the output grows only by answers to a peer that sends
/// pings or opens streams and never reads.
constexpr std::size_t kMaxOutputBytes = Yamux::kBatchBytes + (std::size_t{1} << 20);

/// Beyond loopback, a batch is what the link carries in 10 ms, and the system gets little more than
/// that to send. So a small message never waits long behind a large one.
constexpr std::uint64_t kBatchesInSecond = 100;
constexpr std::size_t kSmallestBatchBytes = 16 << 10;
/// For a link whose rate is not known, as through a relay.
constexpr std::size_t kUnmeasuredBatchBytes = 64 << 10;
constexpr std::uint64_t kReceivedBetweenLooks = 1 << 20;

bool is_on_this_machine(const Pipe& pipe) {
  const Multiaddr& remote = pipe.remote_address();
  return remote.is_loopback() || remote.ip() == pipe.local_address().ip();
}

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
      link_(!relayed_ && is_on_this_machine(*pipe_) ? Link::loopback : Link::network),
      closed_(std::move(closed)),
      flush_(context.loop, [this] { flush(); }),
      scheduler_(context.loop, context.scheduler, [this] { catch_up(); }),
      ping_deadline_(context.loop) {
  if (link_ == Link::network) {
    session_.set_batch_bytes(kSmallestBatchBytes);
    pipe_->limit_unsent(kSmallestBatchBytes);
  }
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
  if (!holds_streams_ && waiting_.empty() && session_.may_open()) return open(stream);
  waiting_.push_back(stream);
  // Those that were given up are dropped there.
  flush_.schedule();
}

void Connection::attach_first(const std::shared_ptr<StreamState>& stream) {
  !closed() && session_.may_open() ? open(stream) : attach(stream);
}

void Connection::open(const std::shared_ptr<StreamState>& stream) {
  const StreamId id = sending().open();
  streams_.emplace(id, stream);
  stream->start(*this, id);
}

void Connection::open_waiting_streams() {
  while (!waiting_.empty() &&
         (waiting_.front()->dead() || (!holds_streams_ && session_.may_open()))) {
    const auto stream = std::move(waiting_.front());
    waiting_.pop_front();
    if (!stream->dead()) open(stream);
  }
}

void Connection::hold_streams(bool holds) {
  holds_streams_ = holds;
  flush_.schedule();
}

void Connection::move_waiting_streams_to(Connection& other) {
  for (const auto& stream : std::exchange(waiting_, {})) other.attach(stream);
}

void Connection::close_if_silent(Duration timeout) {
  if (ping_deadline_.pending()) return;
  sending().ping();
  ping_deadline_.start(timeout, [this] {
    lose(Disconnect::closed_by_us, {ErrorCode::unreachable, "it did not answer a ping"});
  });
}

std::uint64_t Connection::bytes_moved() const {
  const std::uint64_t under_way = pipe_->queued() + pipe_->unconfirmed();
  return traffic_.received + traffic_.sent - std::min(traffic_.sent, under_way);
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
  ping_deadline_.cancel();
  backlog_.set(0);

  // No callback may meet a stream that still points here, so all are cut off first.
  auto streams = std::exchange(waiting_, {});
  for (const auto& [id, stream] : std::exchange(streams_, {})) streams.push_back(stream);
  for (const auto& stream : streams) stream->cut_off(how, why);
  closed_(*this, how, why);
  for (const auto& stream : streams) stream->catch_up();
}

void Connection::lose(Disconnect how, const Error& why) {
  close(how, {ErrorCode::unreachable, fmt::format("lost the connection to {}: {}",
                                                  remote_address_.to_string(), why.message)});
}

bool Connection::idle() const {
  return waiting_.empty() &&
         std::ranges::all_of(streams_, [](const auto& entry) { return entry.second->idle(); });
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
  if (after <= before || unread_ <= context_.limits.max_unread_bytes + session_.extra_window())
    return {};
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
  ping_deadline_.cancel();
  if (!relayed_) context_.traffic.received += data.size();
  const std::uint64_t looks = traffic_.received / kReceivedBetweenLooks;
  traffic_.received += data.size();
  if (traffic_.received / kReceivedBetweenLooks > looks) follow_link();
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
  open_waiting_streams();
  if (!yielding_ && pipe_->queued() == 0) send_batch();
  if (!closed()) backlog_.set(queued());
}

void Connection::follow_link() {
  if (link_ == Link::loopback) return;
  const auto [rate, capacity] = pipe_->estimate();
  session_.set_link_capacity(capacity);
  const std::size_t batch =
      rate == 0 ? kUnmeasuredBatchBytes
                : std::clamp<std::uint64_t>(std::bit_floor(rate / kBatchesInSecond),
                                            kSmallestBatchBytes, Yamux::kBatchBytes);
  if (batch == session_.batch_bytes()) return;
  session_.set_batch_bytes(batch);
  pipe_->limit_unsent(batch);
}

void Connection::send_batch() {
  if (session_.can_fill()) {
    last_used_ = Clock::now();
    follow_link();
  }
  const std::vector<StreamId> emptied = session_.fill_output();
  if (session_.output_size() >= session_.batch_bytes()) {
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
  traffic_.sent += sealed.size();
  pipe_->write(sealed);
}

}  // namespace hivekad::net
