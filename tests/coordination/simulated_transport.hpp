#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "service/transport.hpp"
#include "sim/simulator.hpp"

namespace hivekad::sim {

using service::Task;

/// Runs a service on a simulated node. Its calls to other peers meet the simulator's delays, losses
/// and partitions.
class SimulatedTransport final : public service::Transport {
 public:
  /// How the transports of one simulation find each other.
  using Directory = std::map<PeerId, SimulatedTransport*>;

  /// The node must keep running until kill().
  SimulatedTransport(Simulator& swarm, Node& node, Directory& directory);
  SimulatedTransport(const SimulatedTransport&) = delete;
  SimulatedTransport& operator=(const SimulatedTransport&) = delete;
  ~SimulatedTransport() override { kill(); }

  /// Destroys the coroutines that are waiting, wherever they are, and answers no more calls.
  void kill();
  /// As SIGSTOP and then SIGCONT: what is due meanwhile happens at the end.
  void pause(Duration length) { paused_until_ = swarm_.elapsed() + length; }

  const PeerId& self() const override { return node_.peer; }
  std::vector<std::string> addresses() const override { return {"/simulated"}; }
  std::vector<Connection> connections() const override { return {}; }
  Status status() const override;
  std::uint64_t random() override { return swarm_.random(); }
  Instant now() const override { return Instant(swarm_.elapsed()); }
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
  Task<Result<std::shared_ptr<service::Channel>>> open(const Callee& callee,
                                                       const std::string& name,
                                                       const RpcOptions& options) override;

 private:
  class Channel;

  /// Gives `start` a callback, of which only the first call counts. The task ends in a later event.
  template <class T>
  Task<T> await(const std::function<void(Callback<T>)>& start);
  /// The same, and a timeout or a stop ends it too.
  template <class T>
  Task<Result<T>> await_within(Duration timeout, const std::stop_token& stop, Result<T> if_late,
                               const std::function<void(Callback<Result<T>>)>& start);
  UnixTime expiration_after(Duration ttl);
  Duration rest_of_pause() const { return std::max(paused_until_ - swarm_.elapsed(), Duration()); }
  void answer(const Caller& caller, const std::string& name, const Value& request,
              const Callback<Result<Value>>& reply);

  Simulator& swarm_;
  Node& node_;
  Directory* directory_;
  std::map<std::string, Handler> handlers_;
  std::map<std::string, Acceptor> acceptors_;
  std::vector<std::weak_ptr<Channel>> channels_;
  std::map<std::uint64_t, std::shared_ptr<void>> pending_;
  std::uint64_t last_pending_ = 0;
  UnixTime last_stamp_ = 0;
  Duration paused_until_{};
};

}  // namespace hivekad::sim
