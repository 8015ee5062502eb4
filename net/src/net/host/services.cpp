#include "net/host/services.hpp"

#include <array>
#include <memory>
#include <string>
#include <utility>

#include <hivekad/errors.hpp>

#include "core/crypto.hpp"
#include "net/rpc/operation.hpp"
#include "net/wire/identify.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kMaxIdentifyBytes = 64 * 1024;
constexpr std::size_t kPingBytes = 32;

/// An operation that owns the stream. It closes it after an answer, and otherwise resets it.
template <class Answer>
auto ask_on(Loop& loop, const std::shared_ptr<Stream>& stream, Duration timeout,
            std::function<void(Result<Answer>)> done) {
  auto on_outcome = [stream, done = std::move(done)](Result<Answer> outcome) {
    if (outcome) stream->close();
    *stream = {};
    done(std::move(outcome));
  };
  return finisher_of(Operation<Answer>::begin(loop, timeout, {}, nullptr, std::move(on_outcome)));
}

}  // namespace

void ask_identity(Loop& loop, Stream stream, Duration timeout,
                  std::function<void(Result<IdentifyInfo>)> done) {
  const auto owned = std::make_shared<Stream>(std::move(stream));
  const auto finish = ask_on(loop, owned, timeout, std::move(done));
  const auto identity = std::make_shared<IdentifyInfo>();
  auto on_message = [identity, finish,
                     received = std::size_t{0}](std::string_view message) mutable {
    received += message.size();
    if (received > kMaxIdentifyBytes) {
      return finish(fail(ErrorCode::malformed, "{} bytes are over the limit of {}", received,
                         kMaxIdentifyBytes));
    }
    if (auto merged = merge_identity(message, *identity); !merged) finish(merged.error());
  };
  owned->listen({.on_message = std::move(on_message),
                 .max_message_bytes = kMaxIdentifyBytes,
                 .on_end = [identity, finish] { finish(std::move(*identity)); },
                 .on_error = finish});
}

void send_ping(Loop& loop, Stream stream, Duration timeout,
               std::function<void(Result<Duration>)> done) {
  struct Ping {
    std::array<std::uint8_t, kPingBytes> sent{};
    std::string echo;
    Clock::time_point sent_at;
  };
  const auto owned = std::make_shared<Stream>(std::move(stream));
  const auto finish = ask_on(loop, owned, timeout, std::move(done));
  const auto ping = std::make_shared<Ping>();
  const auto on_open = [ping, owned, finish] {
    fill_random(ping->sent);
    ping->sent_at = Clock::now();
    if (auto sent = owned->write(as_chars(ping->sent)); !sent) finish(sent.error());
  };
  const auto on_data = [ping, finish](std::string_view data) {
    ping->echo += data;
    if (ping->echo.size() < kPingBytes) return;
    if (ping->echo == as_chars(ping->sent)) return finish(Clock::now() - ping->sent_at);
    finish(fail(ErrorCode::malformed, "the peer answered a ping with other bytes"));
  };
  const auto on_end = [finish] {
    finish(fail(ErrorCode::malformed, "the peer closed a ping without answering"));
  };
  owned->listen({.on_data = on_data, .on_end = on_end, .on_error = finish, .on_open = on_open});
}

void answer_pings(Stream stream) {
  const auto owned = std::make_shared<Stream>(std::move(stream));
  owned->set_idle(true);
  const auto echo = [owned](std::string_view data) {
    if (!owned->write(data)) return owned->reset();
    if (owned->queued_bytes() > 0) owned->pause();
  };
  owned->listen({.on_data = echo,
                 .on_end = [owned] { owned->close(); },
                 .on_drained = [owned] { owned->resume(); }});
}

}  // namespace hivekad::net
