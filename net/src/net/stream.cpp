#include "net/stream.hpp"

#include "core/varint.hpp"
#include "net/host/stream_state.hpp"

namespace hivekad::net {
namespace {

Error no_stream() {
  return {ErrorCode::invalid_argument, "there is no stream"};
}

}  // namespace

// Calls that drop the events work on a copy of state_, because the events may own this handle.

Stream& Stream::operator=(Stream&& other) noexcept {
  const Stream old(std::exchange(state_, std::move(other.state_)));
  return *this;
}

Stream::~Stream() {
  if (const auto state = std::move(state_)) state->abandon();
}

void Stream::listen(StreamEvents events) {
  if (const auto state = state_) state->listen(std::move(events));
}

Result<> Stream::write(std::string_view data) {
  return state_ ? state_->write({}, data) : no_stream();
}

Result<> Stream::write_message(std::string_view message) {
  return state_ ? state_->write(Varint(message.size()).bytes(), message) : no_stream();
}

bool Stream::lend(std::string_view data) {
  return state_ && state_->lend(data);
}

std::size_t Stream::queued_bytes() const {
  return state_ ? state_->queued_bytes() : 0;
}

void Stream::close() {
  if (state_) state_->close();
}

void Stream::reset() {
  if (const auto state = state_) state->reset();
}

void Stream::pause() {
  if (state_) state_->paused_ = true;
}

void Stream::resume() {
  if (state_ && std::exchange(state_->paused_, false)) state_->wake();
}

std::optional<std::string> Stream::take_unread() {
  if (!state_ || state_->input_ == StreamState::Input::open) return std::nullopt;
  return std::string(std::exchange(state_->inbox_, {}).view());
}

void Stream::set_idle(bool idle) {
  if (state_) state_->idle_ = idle;
}

const PeerId& Stream::peer() const {
  static const PeerId nobody;
  return state_ ? state_->peer_ : nobody;
}

const Multiaddr& Stream::remote_address() const {
  static const Multiaddr nowhere;
  return state_ ? state_->remote_address_ : nowhere;
}

Link Stream::link() const {
  return state_ ? state_->link_ : Link::network;
}

std::optional<Disconnect> Stream::disconnect() const {
  return state_ ? state_->disconnect_ : std::nullopt;
}

}  // namespace hivekad::net
