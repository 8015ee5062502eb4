#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <stop_token>
#include <utility>

#include "service/condition.hpp"
#include "service/transport.hpp"

namespace hivekad::service {

/// The Transport of a real node. It also carries a service's public calls onto the node's loop. It
/// has its own handle to the node, so the user's handle may be moved or destroyed.
class NodeTransport final : public Transport {
 public:
  /// Starts a public call. It is kept until the call has ended, so it can keep the service alive.
  template <class T>
  using Work = std::function<Task<Result<T>>(const WaitOptions&)>;

  explicit NodeTransport(Node& node);

  // Any thread may call these.

  /// The asynchronous form of a public call. The callback is as for a Node.
  template <class T>
  void launch(const WaitOptions& options, Work<T> work, Callback<Result<T>> done) {
    node_.post([this, options, work = std::move(work), done = std::move(done)] {
      when_done(run(options, work), [this, work, done](Result<T> outcome) {
        // As a task of its own, so that what the callback throws is logged.
        node_.post([done, outcome = std::move(outcome)]() mutable {
          if (done) done(std::move(outcome));
        });
      });
    });
  }

  /// The blocking form.
  template <class T>
  Result<T> wait_for(const WaitOptions& options, const Work<T>& work) {
    std::optional<Result<T>> result;
    const Result<> waited = node_.block_on([&](std::function<void()> done) {
      when_done(run(options, work), [&result, done = std::move(done)](Result<T> outcome) {
        result = std::move(outcome);
        done();
      });
    });
    return result ? std::move(*result) : waited.error();
  }

  /// Ends the public calls under way as `cancelled`, and the waits of all later ones.
  void cancel_calls() { closing_.request_stop(); }
  /// Removes the handlers, and ends the calls to other peers.
  void close_endpoint() { endpoint_.close(); }
  Node& node() { return node_; }

  const PeerId& self() const override { return node_.peer_id(); }
  std::vector<std::string> addresses() const override { return node_.addresses(); }
  std::vector<Connection> connections() const override { return node_.connections(); }
  Status status() const override { return node_.status(); }
  std::uint64_t random() override { return random_(); }
  Instant now() const override { return Instant::clock::now(); }
  Task<Result<>> sleep(const WaitOptions& length) override;
  Task<std::vector<StoreResult>> store(const std::vector<Write>& writes,
                                       const StoreManyOptions& options) override;
  Task<GetResult> get(const Id& key, const GetOptions& options) override;
  Task<Result<std::vector<Holder>>> holders(const Id& key, const CallOptions& options) override;
  Task<Result<Lease>> keep_alive(const Id& key, const Value& value,
                                 const LeaseOptions& options) override;
  Watch watch(const Id& key, std::size_t min_subkeys) override;
  Result<> serve(const std::string& name, Handler handler) override;
  Task<Result<Value>> call(const Callee& callee, const std::string& name, const Value& request,
                           const RpcOptions& options) override;
  Result<> accept(const std::string& name, Acceptor acceptor) override;
  Task<Result<std::shared_ptr<Channel>>> open(const Callee& callee, const std::string& name,
                                              const RpcOptions& options) override;

 private:
  template <class T>
  Task<Result<T>> run(WaitOptions options, Work<T> work) {
    const EitherStop stop(options.stop, closing_.get_token());
    options.stop = stop.token();
    co_return co_await work(options);
  }

  Node node_;
  Endpoint endpoint_;
  std::stop_source closing_;
  std::mt19937_64 random_;
};

}  // namespace hivekad::service
