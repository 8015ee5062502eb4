#include <utility>

#include "net/rpc/session.hpp"

namespace hivekad::net {

void ServerSession::start(Stream stream, std::size_t max_message_bytes) {
  const auto self = shared_from_this();
  stream_ = std::move(stream);
  stream_.set_idle(true);
  stream_.listen({
      .on_message = [self](std::string_view message) { self->on_message(message); },
      .max_message_bytes = max_message_bytes,
      .on_oversized = std::bind_front(&ServerSession::on_oversized, self),
      .on_end =
          [self] {
            self->stream_.close();
            self->end();
          },
      .on_error = [self](const Error& /*error*/) { self->end(); },
      .on_drained = [self] { self->apply_back_pressure(); },
  });
}

Result<> ServerSession::send(std::string_view message) {
  Result<> written = stream_.write_message(message);
  if (written) apply_back_pressure();
  return written;
}

void ServerSession::apply_back_pressure() {
  if (!is_open()) return;
  const bool pauses = should_pause();
  if (std::exchange(is_paused_, pauses) != pauses) pauses ? stream_.pause() : stream_.resume();
}

void ServerSession::end() {
  if (!is_open()) return;
  const auto self = shared_from_this();
  stream_ = {};
  on_end();
}

}  // namespace hivekad::net
