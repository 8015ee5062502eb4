#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/endpoint.hpp>

#include "service/task.hpp"

namespace hivekad::service {

/// Messages both ways, as on a Stream. Nothing times out, so its user has to close it.
class Channel {
 public:
  virtual ~Channel() = default;

  virtual const PeerId& peer() const = 0;
  virtual std::uint64_t bytes_received() const = 0;
  /// Ends when the link has taken the message.
  virtual Task<Result<>> send(std::string message) = 0;
  virtual Task<Result<std::string>> receive(std::size_t max_bytes) = 0;
  /// Ends the calls that wait, but never before it returns.
  virtual void close() = 0;
};

/// A service's only access to the swarm and the clock. A node implements it with sockets, and the
/// simulator with a virtual network. The methods are those of Node and Endpoint. On the loop only.
class Transport {
 public:
  /// Watch::next of a watch that lasts as long as this function does.
  using Watch = std::function<Task<hivekad::Watch::Changes>(const WaitOptions&)>;
  using Handler = std::function<Task<Result<Value>>(Caller caller, Value request)>;
  using Acceptor = std::function<void(std::shared_ptr<Channel>)>;

  struct Lease {
    /// The record is renewed for as long as this exists.
    std::shared_ptr<void> handle;
    /// Whether no other node answered its first store.
    bool local_only = false;
  };

  virtual ~Transport() = default;

  virtual const PeerId& self() const = 0;
  virtual std::vector<std::string> addresses() const = 0;
  virtual std::vector<Connection> connections() const = 0;
  virtual Status status() const = 0;
  virtual std::uint64_t random() = 0;
  virtual Instant now() const = 0;
  virtual Task<Result<>> sleep(const WaitOptions& length) = 0;

  virtual Task<std::vector<StoreResult>> store(const std::vector<Write>& writes,
                                               const StoreManyOptions& options) = 0;
  virtual Task<GetResult> get(const Id& key, const GetOptions& options) = 0;
  virtual Task<Result<std::vector<Holder>>> holders(const Id& key, const CallOptions& options) = 0;
  virtual Task<Result<Lease>> keep_alive(const Id& key, const Value& value,
                                         const LeaseOptions& options) = 0;
  virtual Watch watch(const Id& key, std::size_t min_subkeys) = 0;

  /// Answers other peers' calls of that name.
  virtual Result<> serve(const std::string& name, Handler handler) = 0;
  virtual Task<Result<Value>> call(const Callee& callee, const std::string& name,
                                   const Value& request, const RpcOptions& options) = 0;

  /// Takes the channels that other peers open under that name.
  virtual Result<> accept(const std::string& name, Acceptor acceptor) = 0;
  virtual Task<Result<std::shared_ptr<Channel>>> open(const Callee& callee, const std::string& name,
                                                      const RpcOptions& options) = 0;
};

}  // namespace hivekad::service
