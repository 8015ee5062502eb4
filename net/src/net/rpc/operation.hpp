#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <hivekad/errors.hpp>

#include "net/loop.hpp"
#include "net/rpc/abort_list.hpp"

namespace hivekad::net {

/// A pending operation that a caller is waiting for. It ends exactly once: by finish(), by its
/// deadline, by its stop token, or by an abort of its owner. It keeps itself alive until then, so
/// the callbacks of its steps should hold it weakly, as finisher_of() does. On the loop only.
template <class T>
class Operation {
 public:
  using Done = std::function<void(Result<T>)>;

  /// `done` is never called before this returns. Any thread may request the stop.
  static std::shared_ptr<Operation> begin(Loop& loop, Duration timeout, const std::stop_token& stop,
                                          AbortList* owner, Done done) {
    auto operation = std::make_shared<Operation>(loop, std::move(done));
    const auto abort = [weak = std::weak_ptr(operation)](const Error& why) {
      if (const auto self = weak.lock()) self->finish(why);
    };
    operation->self_ = operation;
    if (owner != nullptr) operation->ticket_ = owner->add(abort);
    if (timeout < kForever) {
      operation->deadline_.start(timeout, [self = operation.get(), timeout] {
        self->finish(fail(ErrorCode::timed_out, "timed out after {:g} s{}", to_seconds(timeout),
                          self->describe_wait ? ", " + self->describe_wait() : ""));
      });
    }
    if (stop.stop_possible()) {
      operation->on_stop_.emplace(
          stop, [&loop, abort] { loop.post([abort] { abort(call_cancelled()); }); });
    }
    return operation;
  }

  Operation(Loop& loop, Done done) : done_(std::move(done)), deadline_(loop) {}

  bool is_over() const { return !self_; }

  void finish(Result<T> outcome) {
    const auto self = std::move(self_);
    if (!self) return;
    deadline_.cancel();
    on_stop_.reset();
    if (const auto undo = std::exchange(clean_up, nullptr)) undo();
    if (const Done done = std::exchange(done_, nullptr)) done(std::move(outcome));
  }

  /// Ends it without telling the caller.
  void abandon() {
    if (is_over()) return;
    done_ = nullptr;
    finish(call_cancelled());
  }

  /// Runs just before the caller is told. It ends the step that is under way, and until then its
  /// captures keep that step's objects alive.
  Task clean_up;
  /// What a timeout should add to its message, such as "while reaching the peer".
  std::function<std::string()> describe_wait;

 private:
  std::shared_ptr<Operation> self_;
  Done done_;
  Timer deadline_;
  AbortList::Ticket ticket_;
  std::optional<std::stop_callback<Task>> on_stop_;
};

/// A callback that finishes the operation, unless that is over by then.
template <class T>
auto finisher_of(const std::shared_ptr<Operation<T>>& operation) {
  return [weak = std::weak_ptr(operation)](Result<T> outcome) {
    if (const auto self = weak.lock()) self->finish(std::move(outcome));
  };
}

}  // namespace hivekad::net
