#include "node/links/native_server.hpp"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/errors.hpp>

#include "net/rpc/session.hpp"
#include "node/links/book_addresses.hpp"

namespace hivekad::node {
namespace {

/// A peer is not listened to while it has a part in this much that waits for the disk, unless its
/// part is small.
constexpr std::size_t kPauseAtUnwrittenBytes = 16 << 20;
constexpr std::size_t kSmallUnwrittenBytes = 256 << 10;
/// Nor while it has this many finds waiting for memory.
constexpr std::size_t kPauseAtParkedFinds = 4;
/// A peer gives us up after half of its request timeout without a byte.
constexpr int kReassurancesInTimeout = 6;
constexpr std::size_t kUsualReplyBytes = 1024;

std::string refusal(dht::RequestId id, std::string_view reason) {
  std::string message;
  dht::native::encode_refusal(message, id, reason);
  return message;
}

}  // namespace

class NativeServer::Session final : public net::ServerSession {
 public:
  Session(NativeServer& server, const PeerId& peer) : server_(server), peer_(peer) {}

  bool push(const dht::Notification& notification) {
    const auto write = [&](const dht::Notification& what) {
      std::string message;
      message.reserve(kUsualReplyBytes);
      dht::native::encode_notification(message, what);
      return server_.budget_.has_room(message.size()) && stream_.write_message(message);
    };
    if (stream_.queued_bytes() <= most_queued_bytes() && write(notification)) return true;
    write({.watch = notification.watch, .is_overflow = true});
    return false;
  }

  /// Tells a peer that is waiting for our disk, our memory or a fetch that we are alive.
  void send_keep_alive() {
    if (!is_waiting()) return;
    std::string message;
    dht::native::encode_busy(message);
    // A stream that cannot take it reports that by itself, or has bytes for the peer already.
    if (stream_.queued_bytes() == 0) static_cast<void>(stream_.write_message(message));
    apply_back_pressure();
  }

 private:
  /// A find that waits for memory. Its reply is made again then, since that is what takes it.
  struct Parked {
    std::string request;
    std::size_t reply_bytes;
  };

  void on_message(std::string_view message) override { answer(message, false); }

  void on_oversized(std::size_t size, std::string_view head) override {
    const auto id = dht::native::decode_request_id(head);
    if (!id) return end();
    reply(*id, refusal(*id, fmt::format("a message of {} bytes is over max_message_bytes, {}", size,
                                        server_.max_message_bytes_)));
  }

  void on_end() override {
    const auto latest = server_.latest_.find(peer_);
    if (latest != server_.latest_.end() && latest->second == this) server_.latest_.erase(latest);
    server_.sessions_.erase(this);
  }

  bool should_pause() override {
    queue_for_memory();
    if (is_waiting() && !server_.next_reassurance_.pending()) {
      server_.next_reassurance_.start(server_.request_timeout_ / kReassurancesInTimeout,
                                      [&server = server_] { server.send_keep_alives(); });
    }
    const bool floods_disk =
        unwritten_bytes_ > kSmallUnwrittenBytes &&
        (server_.dht_.unwritten_bytes() > kPauseAtUnwrittenBytes || server_.budget_.is_spent());
    return floods_disk || parked_.size() >= kPauseAtParkedFinds ||
           stream_.queued_bytes() > most_queued_bytes();
  }

  /// `is_admitted` says that the budget has made room for the reply.
  void answer(std::string_view message, bool is_admitted) {
    auto incoming = dht::native::decode_request(message);
    if (!incoming) return end();
    auto& [id, request] = *incoming;
    if (!request) return reply(id, encode(id, request.error()));
    if (std::holds_alternative<dht::Put>(request->body)) {
      return answer_put(id, std::move(*request), message.size());
    }
    std::string bytes;
    server_.dht_.serve(peer_, std::move(*request), [&, id = id](const Result<dht::Reply>& served) {
      bytes = encode(id, served);
    });
    if (is_admitted || server_.budget_.has_room(bytes.size())) return reply(id, bytes);
    parked_.push_back({std::string(message), bytes.size()});
    apply_back_pressure();
  }

  void answer_put(dht::RequestId id, dht::Request request, std::size_t bytes) {
    const auto self = shared_from_this();
    unwritten_bytes_ += bytes;
    server_.dht_.serve(peer_, std::move(request),
                       [this, self, id, bytes](const Result<dht::Reply>& served) {
                         unwritten_bytes_ -= bytes;
                         if (is_open()) reply(id, encode(id, served));
                       });
    if (unwritten_bytes_ > 0) apply_back_pressure();
  }

  /// With one find at a time, and only once the peer has read all else, so that peers take turns.
  void queue_for_memory() {
    if (parked_.empty() || is_queued_ || stream_.queued_bytes() > 0) return;
    is_queued_ = true;
    server_.budget_.when_room(parked_.front().reply_bytes, [this, self = shared_from_this()] {
      is_queued_ = false;
      const std::string request = std::move(parked_.front().request);
      parked_.erase(parked_.begin());
      if (is_open()) answer(request, true);
    });
  }

  std::string encode(dht::RequestId id, const Result<dht::Reply>& served) const {
    if (!served) return refusal(id, served.error().message);
    std::string message;
    message.reserve(kUsualReplyBytes);
    dht::native::encode_reply(message, id, *served,
                              BookAddresses(server_.host_.address_book(), stream_.link()));
    return message;
  }

  void reply(dht::RequestId id, std::string_view message) {
    const Result<> sent = send(message);
    if (!sent && !send(refusal(id, sent.error().message))) end();
  }

  std::size_t most_queued_bytes() const {
    return server_.budget_.is_spent() ? 0 : kPauseAtQueuedBytes;
  }
  bool is_waiting() const { return unwritten_bytes_ > 0 || !parked_.empty(); }

  NativeServer& server_;
  const PeerId peer_;
  /// Of its puts that wait for the disk.
  std::size_t unwritten_bytes_ = 0;
  std::vector<Parked> parked_;
  /// Whether the first of those is in the budget's queue.
  bool is_queued_ = false;
};

NativeServer::NativeServer(net::Loop& loop, net::Host& host, dht::Dht& dht,
                           net::MemoryBudget& budget, const Setup& setup)
    : host_(host),
      dht_(dht),
      budget_(budget),
      max_message_bytes_(*setup.limits.max_message_bytes),
      request_timeout_(setup.dht.request_timeout),
      next_reassurance_(loop) {
  if (setup.is_transport_only) return;
  for (const std::string_view protocol : {dht::native::kProtocol, dht::native::kBulkProtocol}) {
    const auto accept = [this, protocol](net::Stream stream) {
      const auto session = std::make_shared<Session>(*this, stream.peer());
      sessions_.insert(session.get());
      if (protocol == dht::native::kProtocol) latest_[stream.peer()] = session.get();
      session->start(std::move(stream), max_message_bytes_);
    };
    host_.add_handler(std::string(protocol), accept).value();
  }
}

bool NativeServer::push(const PeerId& to, const dht::Notification& notification) {
  const auto found = latest_.find(to);
  return found != latest_.end() && found->second->push(notification);
}

void NativeServer::send_keep_alives() {
  for (Session* session : sessions_) session->send_keep_alive();
}

}  // namespace hivekad::node
