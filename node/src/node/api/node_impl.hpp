#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

#include <hivekad/node.hpp>

#include "node/runtime.hpp"

namespace hivekad::node {

/// The node that a call runs on, or why the call cannot run.
using RuntimeOrError = Result<Runtime*>;

/// A call with its arguments bound. It is started once, on the loop unless it is given an error.
/// The blocking and the asynchronous form of a call differ only in how they start it.
template <class T>
using Call = std::function<void(const RuntimeOrError&, Callback<T>)>;

/// The same call, with `convert` applied to its outcome.
template <class T, class Convert>
auto then(Call<T> call, const Convert& convert) {
  using U = decltype(convert(std::declval<T>()));
  return Call<U>(
      [call = std::move(call), convert](const RuntimeOrError& runtime, Callback<U> done) {
        call(runtime,
             [convert, done = std::move(done)](T&& result) { done(convert(std::move(result))); });
      });
}

/// Carries calls from any thread to the Runtime, and their outcomes back. Every call gets an
/// outcome, even if it races with a stop.
class NodeImpl : public std::enable_shared_from_this<NodeImpl> {
 public:
  /// Runs on the loop. The runtime is null once the node is stopping.
  using Task = std::function<void(Runtime*)>;

  explicit NodeImpl(const NodeOptions& options);
  static const std::shared_ptr<NodeImpl>& of(const Node& node) { return node.impl_; }

  Result<> start(Setup setup);

  /// Runs the task in a later turn of the loop.
  void post(Task task);
  /// Runs the task now, on this thread, as a turn of the loop. It may pass tasks that were posted.
  void run(const Task& task);
  /// As run(), which spares waking another thread, unless that would pass a posted task or nest in
  /// a callback. Then it runs later, in order.
  void dispatch(Task task);

  /// Returns StoreResult::warning for a value that is to be stored. The first one is also logged.
  std::string warn_about(const Value& value);

  /// Runs a user's callback on the loop's own thread: now, or later if this turn is another's.
  void deliver(net::Task callback);

  /// The asynchronous form of a call.
  template <class T>
  void launch(Call<T> call, Callback<T> done) {
    start_soon(starter(std::move(call), std::move(done)));
  }

  /// A task that starts the call, and has its outcome delivered.
  template <class T>
  Task starter(Call<T> call, Callback<T> done) {
    Callback<T> delivering = [this, done = std::move(done)](T result) mutable {
      if (!done) return;
      if (loop_->is_own_thread()) return loop_->guard([&] { done(std::move(result)); });
      deliver([done = std::move(done), kept = std::make_shared<T>(std::move(result))] {
        done(std::move(*kept));
      });
    };
    return [call = std::move(call), done = std::move(delivering)](Runtime* runtime) mutable {
      call(or_stopped(runtime), std::move(done));
    };
  }

  /// The blocking form of a call.
  template <class T>
  T wait_for(Call<T> call) {
    return wait_for(std::move(call), [this](Task start) {
      // A caller's io_context may have one thread, on which validators and the log must then run.
      has_own_thread_ ? dispatch(std::move(start)) : post(std::move(start));
    });
  }

  /// It is the one place where a thread waits for the loop. `schedule` gets a task there.
  template <class T>
  T wait_for(Call<T> call, const auto& schedule) {
    // Shared, since the loop may still be inside set_value() when this thread wakes.
    const auto promise = std::make_shared<std::promise<T>>();
    auto future = promise->get_future();
    Callback<T> done = [promise](T result) { promise->set_value(std::move(result)); };
    if (loop_->would_deadlock()) {
      call(Error{ErrorCode::would_deadlock,
                 "a blocking call was made on the node's own loop; use its async_ form"},
           std::move(done));
    } else {
      schedule([&](Runtime* runtime) {
        // Moved here, since the caller may wake and return before the call has.
        const Call<T> own = std::move(call);
        own(or_stopped(runtime), std::move(done));
      });
    }
    return future.get();
  }

  void async_stop(const StopOptions& options, std::function<void()> done);
  StopResult stop(const StopOptions& options);

  /// Now plus `ttl`, and later than any time that this gave before for the same `ttl`, so that of
  /// two stores in quick succession the second wins.
  UnixTime expiration_after(Duration ttl);

  void add_signing_key(SigningKey key);
  /// Signs the record if one of the node's keys owns it.
  Result<Record> sign(Record record);

  net::Loop& loop() { return *loop_; }
  bool has_own_thread() const { return has_own_thread_; }

  PeerId peer_id;
  Id node_id;
  Limits limits;

 private:
  static RuntimeOrError or_stopped(Runtime* runtime) {
    return runtime != nullptr ? RuntimeOrError(runtime) : node_stopped();
  }
  void start_soon(Task start);
  bool has_posted();
  Runtime* running() { return is_leaving_ ? nullptr : runtime_.get(); }
  void run_posted();
  void finish();

  const bool has_own_thread_;
  std::atomic<bool> has_warned_of_value_ = false;
  const Duration stop_timeout_;
  std::unique_ptr<net::Loop> loop_;
  std::atomic<UnixTime> last_stamp_ = 0;

  std::shared_mutex keys_mutex_;
  std::vector<SigningKey> signing_keys_;

  std::mutex mutex_;
  std::vector<Task> posted_;
  bool is_closed_ = false;

  // On the loop only.
  std::unique_ptr<Runtime> runtime_;
  std::vector<std::function<void()>> stop_waiters_;
  bool is_leaving_ = false;
  StopResult stop_result_;
};

}  // namespace hivekad::node
