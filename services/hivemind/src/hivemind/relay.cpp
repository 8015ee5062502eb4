#include "hivemind/relay.hpp"

#include <chrono>
#include <cstddef>

#include "hivemind/messages.hpp"

namespace hivekad::hivemind {
namespace {

/// How long a client may go on writing after the end of the peer's bytes.
constexpr Duration kLinger = std::chrono::seconds(1);

}  // namespace

std::string describe(const Stream& stream, std::string_view name) {
  return encode_stream_info(stream.peer(), binary_address(stream.remote_address()), name);
}

void Relay::start() {
  const auto self = shared_from_this();
  carry_to_client();
  carry_to_peer();
}

void Relay::carry_to_peer() {
  Payload payload = socket_->take_bytes();
  // After the peer's end the bytes are dropped, or a client that writes before it reads would hang.
  if (payload.bytes.empty() || has_peer_ended_) {
    return socket_->has_ended() ? close() : socket_->read(while_open([this] { carry_to_peer(); }));
  }
  stream_.async_write(std::move(payload), {kForever}, while_open([this](const Result<>& written) {
                        has_peer_ended_ = !written;
                        carry_to_peer();
                      }));
}

void Relay::carry_to_client() {
  const auto sink = [this, weak = weak_from_this()](std::string_view bytes) -> std::size_t {
    return !weak.expired() && socket_ ? socket_->write(bytes) : 0;
  };
  const auto on_stopped = [this](const Result<>& outcome) {
    // The read succeeds when the socket is full, and fails at the end of the stream.
    if (outcome) return socket_->when_drained(while_open([this] { carry_to_client(); }));
    socket_->when_drained(while_open([this] { linger(); }));
  };
  stream_.async_read_into(sink, while_open(on_stopped));
}

/// Closing at once would fail the client's next write, and asyncio then drops what it has not yet
/// given to its reader, such as the handler's error.
void Relay::linger() {
  socket_->end_output();
  server_.node.async_sleep({kLinger, over_.get_token()},
                           while_open([this](const Result<>& /*slept*/) { close(); }));
}

}  // namespace hivekad::hivemind
