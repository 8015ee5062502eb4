#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <hivekad/node.hpp>

#include "node/runtime.hpp"

namespace hivekad {

/// Carries calls from any thread to the Runtime, and sees to it that each is answered, however
/// it races with stopping.
class Node::Impl : public std::enable_shared_from_this<Impl> {
 public:
  /// Runs on the loop, with null once the node is stopping.
  using Call = std::function<void(node::Runtime*)>;

  explicit Impl(const NodeOptions& options);

  Result<> start(node::Setup setup);

  /// Runs the call in a later turn of the loop.
  void post(Call call);

  /// Runs the call on this thread, as a turn of the loop, which saves waking another thread.
  void run(const Call& call);

  /// As run(), from outside the loop, and after all that was posted, so that one thread's calls
  /// start in the order of their making.
  void run_in_order(const Call& call);

  void async_stop(const StopOptions& options, std::function<void()> done);
  StopResult stop(const StopOptions& options);

  /// Now plus `ttl`, and later than any time that this gave before for the same `ttl`, so that of
  /// two stores in quick succession the second wins.
  UnixTime expiration_after(Duration ttl);

  net::Loop& loop() { return *loop_; }
  bool has_own_thread() const { return has_own_thread_; }

  PeerId peer_id;
  Id node_id;
  Limits limits;
  const std::vector<SigningKey> signing_keys;

 private:
  node::Runtime* running() { return is_leaving_ ? nullptr : runtime_.get(); }
  void run_posted();
  void finish();

  const bool has_own_thread_;
  const Duration stop_timeout_;
  std::unique_ptr<net::Loop> loop_;
  std::atomic<UnixTime> last_stamp_ = 0;

  std::mutex mutex_;
  std::vector<Call> posted_;
  bool is_closed_ = false;

  // On the loop only.
  std::unique_ptr<node::Runtime> runtime_;
  std::vector<std::function<void()>> stop_waiters_;
  bool is_leaving_ = false;
  StopResult stop_result_;
};

}  // namespace hivekad
