#include "node/links/native_server.hpp"

#include <string>
#include <utility>

#include "core/errors.hpp"
#include "node/links/book_addresses.hpp"

namespace hivekad::node {
namespace {

/// A peer that asks faster than it reads is not listened to until it has caught up.
constexpr std::size_t kPauseAtQueuedBytes = 2 << 20;
constexpr std::size_t kUsualReplyBytes = 1024;

std::string refusal(dht::RequestId id, std::string_view reason) {
  std::string message;
  dht::native::encode_refusal(message, id, reason);
  return message;
}

}  // namespace

NativeServer::NativeServer(net::Host& host, dht::Dht& dht, std::size_t max_message_bytes)
    : host_(host), dht_(dht), max_message_bytes_(max_message_bytes) {
  host_
      .add_handler(std::string(dht::native::kProtocol),
                   std::bind_front(&NativeServer::accept, this))
      .value();
}

void NativeServer::accept(net::Stream stream) {
  const auto session = streams_.insert(streams_.end(), std::move(stream));
  latest_[session->peer()] = session;
  session->set_idle(true);
  session->listen({
      .on_message = [this, session](std::string_view message) { answer(session, message); },
      .max_message_bytes = max_message_bytes_,
      .on_oversized = std::bind_front(&NativeServer::refuse_oversized, this, session),
      .on_end =
          [this, session] {
            session->close();
            forget(session);
          },
      .on_error = [this, session](const Error& /*error*/) { forget(session); },
      .on_drained = [session] { session->resume(); },
  });
}

void NativeServer::answer(Session session, std::string_view message) {
  auto incoming = dht::native::decode_request(message);
  if (!incoming) {
    forget(session);
    return;
  }
  std::string out;
  out.reserve(kUsualReplyBytes);
  if (incoming->request) {
    const dht::Reply reply = dht_.serve(session->peer(), std::move(*incoming->request));
    dht::native::encode_reply(out, incoming->id, reply,
                              BookAddresses(host_.address_book(), session->link()));
  } else {
    dht::native::encode_refusal(out, incoming->id, incoming->request.error().message);
  }
  send(session, incoming->id, out);
}

void NativeServer::refuse_oversized(Session session, std::size_t size, std::string_view head) {
  const auto id = dht::native::decode_request_id(head);
  if (!id) {
    forget(session);
    return;
  }
  send(session, *id,
       refusal(*id, fmt::format("a message of {} bytes is over max_message_bytes, {}", size,
                                max_message_bytes_)));
}

void NativeServer::send(Session session, dht::RequestId id, std::string_view reply) {
  auto written = session->write_message(reply);
  if (!written) written = session->write_message(refusal(id, written.error().message));
  if (!written) {
    forget(session);
  } else if (session->queued_bytes() > kPauseAtQueuedBytes) {
    session->pause();
  }
}

bool NativeServer::push(const PeerId& to, const dht::Notice& notice) {
  const auto found = latest_.find(to);
  if (found == latest_.end()) return false;
  const auto write = [session = found->second](const dht::Notice& what) {
    std::string message;
    message.reserve(kUsualReplyBytes);
    dht::native::encode_notice(message, what);
    return static_cast<bool>(session->write_message(message));
  };
  if (found->second->queued_bytes() <= kPauseAtQueuedBytes && write(notice)) return true;
  write({.watch = notice.watch, .is_overflow = true});
  return false;
}

void NativeServer::forget(Session session) {
  const auto latest = latest_.find(session->peer());
  if (latest != latest_.end() && latest->second == session) latest_.erase(latest);
  streams_.erase(session);
}

}  // namespace hivekad::node
