#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "models/sharing/messages.hpp"
#include "service/transport.hpp"

namespace hivekad::models {

using service::Task;

/// Where a model's chunks are kept. They come and go as whole `chunk` messages, to spare a copy.
class Shelf {
 public:
  virtual ~Shelf() = default;

  virtual std::size_t size_of(ChunkNumber chunk) const = 0;
  /// Fails with `refused` if it is worth trying later.
  virtual Task<Result<std::string>> read(ChunkNumber chunk) = 0;
  /// Fails with `malformed`, and keeps nothing, unless the bytes are those of that chunk.
  virtual Task<Result<>> write(ChunkNumber chunk, std::string message) = 0;
};

/// What this peer has of one model. Its downloads add to it, and its uploads hand it on.
struct Stock {
  std::shared_ptr<service::Transport> transport;
  std::string digest;
  /// Empty if this peer does not share.
  std::optional<std::uint32_t> door;
  /// Empty until it has come.
  std::string manifest;
  /// Null until there is a place for the chunks.
  std::shared_ptr<Shelf> shelf;
  Bits owned;
};

}  // namespace hivekad::models
