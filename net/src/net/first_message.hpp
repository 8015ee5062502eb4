#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "net/loop.hpp"
#include "net/stream.hpp"

namespace hivekad::net {

/// The view lasts for the call. The stream comes paused and without events, so what follows the
/// message is kept. After a failure it is empty.
using FirstMessage = std::function<void(Result<std::string_view> message, Stream stream)>;

/// Reads one length-prefixed message of at most 4 KiB, as the relay and AutoNAT protocols begin.
/// `done` is called once, and not before this returns.
void read_first_message(Loop& loop, Stream stream, Duration timeout, FirstMessage done);

/// Sends a last message.
void answer_and_close(Stream stream, std::string_view message);

/// A data member whose guard() wraps callbacks so that they do nothing once the owner is destroyed.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  template <class Callback>
  auto guard(Callback callback) const {
    return [alive = std::weak_ptr(token_), callback = std::move(callback)](auto&&... args) {
      if (!alive.expired()) callback(std::forward<decltype(args)>(args)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

}  // namespace hivekad::net
