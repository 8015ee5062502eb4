#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include <hivekad/endpoint.hpp>

#include "core/errors.hpp"
#include "net/loop.hpp"
#include "node/rpc/abort_list.hpp"

namespace hivekad::node {

/// Something that a caller waits for. It ends exactly once: by finish(), or by its deadline, its
/// stop token or the closing of its endpoint. It owns itself until then, so the callbacks of its
/// steps hold it weakly. On the loop only.
template <class T>
class Errand {
 public:
  using Done = std::function<void(Result<T>)>;

  static std::shared_ptr<Errand> begin(net::Loop& loop, AbortList& endpoint,
                                       const RpcOptions& options, Done done) {
    auto errand = std::make_shared<Errand>(loop, std::move(done));
    const std::weak_ptr weak = errand;
    const auto abort = [weak](const Error& why) {
      if (const auto self = weak.lock()) self->finish(why);
    };
    errand->self_ = errand;
    errand->ticket_ = endpoint.add(abort);
    errand->deadline_.start(options.timeout, [self = errand.get(), timeout = options.timeout] {
      self->finish(fail(ErrorCode::timed_out, "timed out after {:g} s{}", to_seconds(timeout),
                        self->describe_wait ? ", " + self->describe_wait() : ""));
    });
    if (options.stop.stop_possible()) {
      errand->on_stop_.emplace(options.stop, [&loop, abort] {
        loop.post([abort] { abort({ErrorCode::cancelled, "the call was cancelled"}); });
      });
    }
    return errand;
  }

  Errand(net::Loop& loop, Done done) : done_(std::move(done)), deadline_(loop) {}

  bool is_over() const { return !self_; }

  void finish(Result<T> outcome) {
    const auto self = std::move(self_);
    if (!self) return;
    deadline_.cancel();
    on_stop_.reset();
    if (const auto undo = std::exchange(clean_up, nullptr)) undo();
    std::exchange(done_, nullptr)(std::move(outcome));
  }

  /// Ends whatever step is under way, and keeps that step's objects until then.
  net::Task clean_up;
  /// What a timeout should add to its message.
  std::function<std::string()> describe_wait;

 private:
  std::shared_ptr<Errand> self_;
  Done done_;
  net::Timer deadline_;
  AbortList::Ticket ticket_;
  std::optional<std::stop_callback<net::Task>> on_stop_;
};

/// A callback that finishes the errand, if that is still open.
template <class T>
auto finisher_of(const std::shared_ptr<Errand<T>>& errand) {
  return [weak = std::weak_ptr(errand)](Result<T> outcome) {
    if (const auto self = weak.lock()) self->finish(std::move(outcome));
  };
}

}  // namespace hivekad::node
