#include "net/rpc/framing.hpp"

#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "core/protobuf.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kLengthBytes = 8;
/// No message is that long, so it says that a failure follows: a code, and a message with the text.
constexpr std::uint64_t kFailureLength = UINT64_MAX;
constexpr char kHandlerFailed = 0;
constexpr char kRefused = 1;

constexpr char kItemMarker = 0;
constexpr char kErrorMarker = 1;
constexpr std::uint32_t kErrorTextField = 1;
constexpr std::size_t kMaxErrorBytes = 1 << 20;

constexpr std::size_t kFrameHeadBytes = 13;

void read_bytes(const std::shared_ptr<Channel>& channel, std::size_t size,
                Received<std::string> done) {
  const auto bytes = std::make_shared<std::string>();
  channel->read(*bytes, size, size, [bytes, done = std::move(done)](const Result<>& outcome) {
    outcome ? done(std::move(*bytes)) : done(outcome.error());
  });
}

/// For any part of a message but its first.
void read_more(const std::shared_ptr<Channel>& channel, std::uint64_t size, std::uint64_t max_bytes,
               Received<std::string> done) {
  if (size > max_bytes) return done(message_too_long(size, max_bytes));
  read_bytes(channel, size, [channel, done = std::move(done)](Result<std::string> bytes) {
    bytes ? done(std::move(bytes)) : done(channel->in_mid_message(bytes.error()));
  });
}

void read_failure(const std::shared_ptr<Channel>& channel, Received<std::string> done) {
  read_more(channel, 1 + kLengthBytes, kMaxErrorBytes,
            [channel, done = std::move(done)](Result<std::string> head) {
              if (!head) return done(std::move(head));
              const auto code =
                  (*head)[0] == kRefused ? ErrorCode::refused : ErrorCode::handler_failed;
              read_more(channel, from_big_endian(head->substr(1)), kMaxErrorBytes,
                        [done, code](const Result<std::string>& text) {
                          done(text ? Error{code, printable(*text, kMaxErrorShown)} : text.error());
                        });
            });
}

Error error_in(std::string_view item) {
  std::string_view text;
  const bool sound = for_each_bytes_field(item, [&](std::uint32_t number, std::string_view bytes) {
    if (number == kErrorTextField) text = bytes;
  });
  if (!sound) return {ErrorCode::malformed, "the peer's error item is not protobuf"};
  return {ErrorCode::handler_failed, printable(text, kMaxErrorShown)};
}

Result<std::vector<FrameHead>> parse_frame_heads(std::string_view bytes, std::uint64_t max_bytes) {
  std::vector<FrameHead> heads;
  std::uint64_t total = 0;
  for (; !bytes.empty(); bytes.remove_prefix(kFrameHeadBytes)) {
    FrameHead& head = heads.emplace_back(FrameHead{from_big_endian(bytes.substr(0, 8))});
    if (bytes[8] != 0)
      head.device = static_cast<std::uint32_t>(from_big_endian(bytes.substr(9, 4)));
    total = head.size > UINT64_MAX - total ? UINT64_MAX : total + head.size;
  }
  if (total > max_bytes) return message_too_long(total, max_bytes);
  return heads;
}

}  // namespace

std::string big_endian(std::uint64_t number, std::size_t bytes) {
  std::string out(bytes, '\0');
  for (std::size_t i = bytes; i-- > 0; number >>= 8) out[i] = static_cast<char>(number);
  return out;
}

std::uint64_t from_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

Error message_too_long(std::uint64_t size, std::uint64_t limit) {
  return fail(ErrorCode::refused, "a message of {} bytes is over the limit of {}", size, limit);
}

std::string encode_failure(const Error& error) {
  const std::string text = error.message.substr(0, kMaxErrorBytes);
  const char code = error.code == ErrorCode::handler_failed ? kHandlerFailed : kRefused;
  return big_endian(kFailureLength).append(1, code).append(big_endian(text.size())).append(text);
}

void send_and_close(const std::shared_ptr<Channel>& channel, std::string head, std::string body) {
  const auto kept =
      std::make_shared<std::pair<std::string, std::string>>(std::move(head), std::move(body));
  channel->write({kept->first, kept->second},
                 [channel, kept](const Result<>& /*outcome*/) { channel->close(); });
}

void read_message(const std::shared_ptr<Channel>& channel, std::uint64_t max_bytes,
                  Received<std::string> done) {
  const auto admit = [max_bytes](std::uint64_t length) {
    return length > max_bytes ? Result<>(message_too_long(length, max_bytes)) : Result<>();
  };
  read_message_if(channel, admit, std::move(done));
}

void read_message_if(const std::shared_ptr<Channel>& channel,
                     std::function<Result<>(std::uint64_t length)> admit,
                     Received<std::string> done) {
  read_bytes(channel, kLengthBytes,
             [channel, admit = std::move(admit), done = std::move(done)](Result<std::string> head) {
               if (!head) return done(std::move(head));
               const std::uint64_t length = from_big_endian(*head);
               if (length == kFailureLength) return read_failure(channel, done);
               const Result<> admitted = admit(length);
               admitted ? read_more(channel, length, length, done) : done(admitted.error());
             });
}

std::string item_head(std::size_t size) {
  return kItemMarker + big_endian(size);
}

std::string encode_error_item(std::string_view text) {
  std::string body;
  protozero::pbf_writer writer(body);
  if (!text.empty()) add_bytes(writer, kErrorTextField, text);
  return (kErrorMarker + big_endian(body.size())).append(body);
}

void read_item(const std::shared_ptr<Channel>& channel, std::uint64_t max_bytes,
               Received<std::string> done) {
  read_bytes(channel, 1 + kLengthBytes,
             [channel, max_bytes, done = std::move(done)](Result<std::string> head) {
               if (!head) return done(std::move(head));
               const std::uint64_t length = from_big_endian(head->substr(1));
               if ((*head)[0] == kItemMarker) return read_more(channel, length, max_bytes, done);
               if ((*head)[0] != kErrorMarker) {
                 return done(Error{ErrorCode::malformed,
                                   "the peer's bytes are no item of a streaming call"});
               }
               read_more(channel, length, kMaxErrorBytes, [done](const Result<std::string>& item) {
                 done(item ? error_in(*item) : item.error());
               });
             });
}

Error too_many_frames(std::uint64_t count) {
  return fail(ErrorCode::refused, "{} frames are over the limit of {}", count, kMaxFrames);
}

std::string encode_frame_heads(std::span<const FrameHead> heads) {
  std::string out = big_endian(heads.size());
  for (const auto& [size, device] : heads) {
    out.append(big_endian(size))
        .append(1, device ? 1 : 0)
        .append(big_endian(device.value_or(0), 4));
  }
  return out;
}

void read_frame_heads(const std::shared_ptr<Channel>& channel, std::uint64_t max_bytes,
                      Received<std::vector<FrameHead>> done) {
  read_bytes(channel, kLengthBytes,
             [channel, max_bytes, done = std::move(done)](const Result<std::string>& head) {
               if (!head) return done(head.error());
               const std::uint64_t count = from_big_endian(*head);
               if (count == kFailureLength) {
                 return read_failure(channel,
                                     [done](const auto& failure) { done(failure.error()); });
               }
               if (count > kMaxFrames) return done(too_many_frames(count));
               read_more(channel, count * kFrameHeadBytes, UINT64_MAX,
                         [max_bytes, done](const Result<std::string>& bytes) {
                           bytes ? done(parse_frame_heads(*bytes, max_bytes)) : done(bytes.error());
                         });
             });
}

}  // namespace hivekad::net
