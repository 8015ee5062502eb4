#include "hivemind/client_socket.hpp"

#include <cerrno>
#include <string>
#include <utility>

#include <hivekad/errors.hpp>

#include "core/varint.hpp"
#include "hivemind/messages.hpp"

namespace hivekad::hivemind {
namespace {

/// A stream's bytes are encrypted straight from this buffer, whose pages take memory only once they
/// have been used. One read in a turn keeps a busy client from starving the others.
constexpr std::size_t kReadBytes = 512 << 10;
/// A stream's receive window. While it fits in the socket, the peer's bytes need no queue of ours.
/// The system cuts this to net.core.wmem_max.
constexpr int kSendBufferBytes = 4 << 20;

bool is_temporary(int error) {
  return error == EAGAIN || error == EINTR;
}

}  // namespace

ClientSocket::ClientSocket(Node& node, net::Socket socket)
    : socket_(std::move(socket)),
      watch_(node, socket_.get()),
      buffer_(std::make_shared_for_overwrite<char[]>(kReadBytes)) {
  socket_.set_option(SOL_SOCKET, SO_SNDBUF, kSendBufferBytes);
}

void ClientSocket::read(Task task) {
  watch_.when_readable([this, task = std::move(task)] {
    const ssize_t size = ::recv(socket_.get(), buffer_.get(), kReadBytes, 0);
    if (size > 0) unread_ = {buffer_.get(), static_cast<std::size_t>(size)};
    has_ended_ = size == 0 || (size < 0 && !is_temporary(errno));
    task();
  });
}

Result<std::optional<ClientSocket::Message>> ClientSocket::take_message() {
  const auto next = messages_.next(unread_, kMaxMessageBytes, net::MessageReader::Oversized::cut);
  if (!next) return next.error();
  if (!*next && has_ended_) return Error{ErrorCode::closed, "the client has gone"};
  if (!*next) return std::nullopt;
  Message message{**next};
  if (const auto size = messages_.cut_from()) {
    message.too_long = fail(ErrorCode::refused, "a message of {} bytes is over the limit of {}",
                            *size, kMaxMessageBytes);
  }
  return std::optional(std::move(message));
}

Payload ClientSocket::take_bytes() {
  return {std::exchange(unread_, {}), buffer_};
}

void ClientSocket::send(std::string_view message) {
  std::string framed;
  append_prefixed(framed, message);
  const std::string_view rest = std::string_view(framed).substr(write(framed));
  if (rest.empty()) return;
  unsent_.append(rest);
  wait_to_write();
}

std::size_t ClientSocket::write(std::string_view bytes) {
  return unsent_.empty() ? write_now(bytes) : 0;
}

void ClientSocket::when_drained(Task task) {
  on_drained_ = std::move(task);
  wait_to_write();
}

void ClientSocket::end_output() {
  ::shutdown(socket_.get(), SHUT_WR);
}

std::size_t ClientSocket::write_now(std::string_view bytes) {
  const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent >= 0) return static_cast<std::size_t>(sent);
  return is_temporary(errno) ? 0 : bytes.size();
}

void ClientSocket::wait_to_write() {
  if (std::exchange(is_waiting_to_write_, true)) return;
  watch_.when_writable([this] {
    is_waiting_to_write_ = false;
    if (!unsent_.empty()) unsent_.drop(write_now(unsent_.view()));
    if (!unsent_.empty()) return wait_to_write();
    if (const Task task = std::exchange(on_drained_, nullptr)) task();
  });
}

}  // namespace hivekad::hivemind
