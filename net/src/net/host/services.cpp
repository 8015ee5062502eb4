#include "net/host/services.hpp"

#include <array>
#include <memory>
#include <string>
#include <utility>

#include "core/crypto.hpp"
#include "core/errors.hpp"
#include "net/wire/identify.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kMaxIdentifyBytes = 64 * 1024;
constexpr std::size_t kPingBytes = 32;

/// A question on a stream, with a deadline. Its stream's events own it.
template <class Answer>
struct Exchange {
  Exchange(Loop& loop, Stream fresh, std::function<void(Result<Answer>)> callback)
      : stream(std::move(fresh)), deadline(loop), done(std::move(callback)) {}

  void finish(Result<Answer> result) {
    const auto callback = std::move(done);
    deadline.cancel();
    if (result) stream.close();
    stream = {};
    callback(std::move(result));
  }

  Stream stream;
  Timer deadline;
  std::function<void(Result<Answer>)> done;
};

struct IdentifyExchange : Exchange<Identity> {
  using Exchange::Exchange;
  Identity identity;
  std::size_t received = 0;
};

struct PingExchange : Exchange<Duration> {
  using Exchange::Exchange;
  std::array<std::uint8_t, kPingBytes> sent{};
  std::string echo;
  Clock::time_point sent_at;
};

/// Starts the deadline, and listens with `events` and for failure.
template <class Call>
void run(const std::shared_ptr<Call>& call, Duration timeout, StreamEvents events) {
  call->deadline.start(timeout, [call, timeout] {
    call->finish(fail(ErrorCode::timed_out, "no answer within {:g} s", to_seconds(timeout)));
  });
  events.on_error = [call](const Error& error) { call->finish(error); };
  call->stream.listen(std::move(events));
}

}  // namespace

void ask_identity(Loop& loop, Stream stream, Duration timeout,
                  std::function<void(Result<Identity>)> done) {
  const auto call = std::make_shared<IdentifyExchange>(loop, std::move(stream), std::move(done));
  const auto on_message = [call](std::string_view message) {
    call->received += message.size();
    if (call->received > kMaxIdentifyBytes) {
      return call->finish(fail(ErrorCode::malformed, "{} bytes are over the limit of {}",
                               call->received, kMaxIdentifyBytes));
    }
    if (auto merged = merge_identity(message, call->identity); !merged)
      call->finish(merged.error());
  };
  run(call, timeout,
      {.on_message = on_message, .max_message_bytes = kMaxIdentifyBytes, .on_end = [call] {
         call->finish(std::move(call->identity));
       }});
}

void send_ping(Loop& loop, Stream stream, Duration timeout,
               std::function<void(Result<Duration>)> done) {
  const auto call = std::make_shared<PingExchange>(loop, std::move(stream), std::move(done));
  const auto on_open = [call] {
    fill_random(call->sent);
    call->sent_at = Clock::now();
    if (auto sent = call->stream.write(as_chars(call->sent)); !sent) call->finish(sent.error());
  };
  const auto on_data = [call](std::string_view data) {
    call->echo += data;
    if (call->echo.size() < kPingBytes) return;
    if (call->echo == as_chars(call->sent)) return call->finish(Clock::now() - call->sent_at);
    call->finish(fail(ErrorCode::malformed, "the peer answered a ping with other bytes"));
  };
  const auto on_end = [call] {
    call->finish(fail(ErrorCode::malformed, "the peer closed a ping without answering"));
  };
  run(call, timeout, {.on_data = on_data, .on_end = on_end, .on_open = on_open});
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
