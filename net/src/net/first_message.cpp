#include "net/first_message.hpp"

#include "net/rpc/operation.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kMaxBytes = 4096;

}  // namespace

void read_first_message(Loop& loop, Stream stream, Duration timeout, FirstMessage done) {
  const auto shared = std::make_shared<Stream>(std::move(stream));
  auto hand_over = [shared, done = std::move(done)](const Result<std::string_view>& message) {
    shared->pause();
    shared->listen({});
    if (!message) *shared = {};
    done(message, std::move(*shared));
  };
  const auto finish = finisher_of(
      Operation<std::string_view>::begin(loop, timeout, {}, nullptr, std::move(hand_over)));
  const auto on_end = [finish] {
    finish(Error{ErrorCode::unreachable, "the peer closed the stream without a message"});
  };
  shared->listen(
      {.on_message = finish, .max_message_bytes = kMaxBytes, .on_end = on_end, .on_error = finish});
}

void answer_and_close(Stream stream, std::string_view message) {
  if (stream.write_message(message)) stream.close();
}

}  // namespace hivekad::net
