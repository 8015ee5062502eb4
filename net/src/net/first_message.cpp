#include "net/first_message.hpp"

#include "core/errors.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kMaxBytes = 4096;

/// Its stream's events and its timer own it.
struct Reading {
  Reading(Loop& loop, Stream fresh, FirstMessage callback)
      : stream(std::move(fresh)), deadline(loop), done(std::move(callback)) {}

  void finish(const Result<std::string_view>& message) {
    const FirstMessage callback = std::move(done);
    deadline.cancel();
    stream.pause();
    stream.listen({});
    if (!message) stream = {};
    callback(message, std::move(stream));
  }

  Stream stream;
  Timer deadline;
  FirstMessage done;
};

}  // namespace

void read_first_message(Loop& loop, Stream stream, Duration timeout, FirstMessage done) {
  const auto reading = std::make_shared<Reading>(loop, std::move(stream), std::move(done));
  reading->deadline.start(timeout, [reading, timeout] {
    reading->finish(fail(ErrorCode::timed_out, "no answer within {:g} s", to_seconds(timeout)));
  });
  const auto on_end = [reading] {
    reading->finish(fail(ErrorCode::unreachable, "the peer closed the stream without a word"));
  };
  reading->stream.listen(
      {.on_message = [reading](std::string_view message) { reading->finish(message); },
       .max_message_bytes = kMaxBytes,
       .on_end = on_end,
       .on_error = [reading](const Error& error) { reading->finish(error); }});
}

void answer_and_close(Stream stream, std::string_view message) {
  if (stream.write_message(message)) stream.close();
}

}  // namespace hivekad::net
