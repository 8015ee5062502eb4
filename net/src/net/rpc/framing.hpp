#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/rpc/channel.hpp"

// How messages are told apart on a binary stream. docs/calls.md has the formats.

namespace hivekad::net {

template <class T>
using Received = std::function<void(Result<T>)>;

/// How much of the text of a peer's error is passed on.
inline constexpr std::size_t kMaxErrorShown = 1000;

std::string big_endian(std::uint64_t number, std::size_t bytes = 8);
std::uint64_t from_big_endian(std::string_view bytes);

// Messages: a length, and the bytes.

Error message_too_long(std::uint64_t size, std::uint64_t limit);

/// Takes the place of a message, for a peer that is one of our own. Its reader gets the error.
std::string encode_failure(const Error& error);

/// Sends bytes that it keeps for as long as that takes, and then closes the channel.
void send_and_close(const std::shared_ptr<Channel>& channel, std::string head, std::string body);

/// A message over `max_bytes` is `refused`, and is left unread.
void read_message(const std::shared_ptr<Channel>& channel, std::uint64_t max_bytes,
                  Received<std::string> done);

/// The same, where `admit` judges the length.
void read_message_if(const std::shared_ptr<Channel>& channel,
                     std::function<Result<>(std::uint64_t length)> admit,
                     Received<std::string> done);

// The items of a streaming call: a marker, a length, and the bytes.

std::string item_head(std::size_t size);
/// With empty text, this ends a caller's input.
std::string encode_error_item(std::string_view text);

/// An error item is `handler_failed`, with its text, which may be empty.
void read_item(const std::shared_ptr<Channel>& channel, std::uint64_t max_bytes,
               Received<std::string> done);

// Frames: their count, the size and place of each, and then all their bytes.

inline constexpr std::size_t kMaxFrames = 1 << 20;

Error too_many_frames(std::uint64_t count);

struct FrameHead {
  std::uint64_t size = 0;
  std::optional<std::uint32_t> device;
};

std::string encode_frame_heads(std::span<const FrameHead> heads);
void read_frame_heads(const std::shared_ptr<Channel>& channel, std::uint64_t max_bytes,
                      Received<std::vector<FrameHead>> done);

}  // namespace hivekad::net
