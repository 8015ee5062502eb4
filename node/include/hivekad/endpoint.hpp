#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/node.hpp>
#include <hivekad/stream.hpp>

namespace hivekad {

/// The peer to call. For a member of the swarm, its peer id is enough.
struct Callee {
  Callee(const PeerId& id) : peer(id) {}
  /// `hints` are addresses at which the peer may be. They save looking its addresses up.
  Callee(const PeerId& id, std::vector<std::string> hints)
      : peer(id), addresses(std::move(hints)) {}
  /// Takes a peer id as text, or the address of a peer, which need not be in any swarm.
  Callee(std::string text) : addresses{std::move(text)} {}
  Callee(const char* text) : addresses{text} {}

  PeerId peer;
  std::vector<std::string> addresses;
};

struct Caller {
  /// The caller's id, as authenticated by the connection's handshake.
  PeerId peer;
  /// A stop is requested when the caller cancels or disconnects, or the Endpoint closes. A
  /// std::stop_callback on this token runs on the node's loop, and must not block.
  std::stop_token stop;
};

struct RpcOptions {
  /// Includes the time to find and dial the peer. For a stream, it limits only the opening.
  Duration timeout = kDefaultTimeout;
  /// Ends the call with `cancelled`, and tells the handler through Caller::stop.
  std::stop_token stop;
};

struct EndpointOptions {
  /// Blocking handlers run on threads that are started as needed. One peer may occupy half of them.
  std::size_t max_threads = 256;
  /// How many incoming calls may wait for a thread. As many again may wait for memory or for an
  /// asynchronous handler's reply. One peer may have half of each. Further calls are refused.
  std::size_t max_waiting_calls = 4096;
  /// The largest request that a value or unary handler accepts, and the largest reply that call()
  /// accepts. Each item of a decoded value takes 40 bytes, and together the items may take this
  /// much or Limits::max_buffered_bytes, whichever is more.
  std::uint64_t max_message_bytes = std::uint64_t{256} << 20;
};

/// Answers one call. Any thread may call it, at once or later, and only the first answer counts. An
/// error reaches the caller as `refused` if it has that code, and otherwise as `handler_failed`.
/// The caller also gets `handler_failed` if all copies of the responder are destroyed unused.
template <class T>
using Responder = std::function<void(Result<T> reply)>;

/// Serves named handlers on a node, and calls those of other peers, including stock (unmodified)
/// hivemind. Any number of endpoints may share a node, each with its own handlers. An Endpoint is
/// thread-safe, and may outlive its node.
///
/// An exception from a handler reaches the caller as `handler_failed`, with its message. A call can
/// also fail with `unsupported` (the peer has no such handler), `refused` (a limit was exceeded),
/// `unreachable`, `timed_out` or `cancelled`. No call is ever retried. Callbacks follow the rules
/// described at Node.
class Endpoint {
 public:
  // These handlers run on the endpoint's own threads, so they may block and make blocking calls.

  /// Takes one value and returns one. Each travels as length-prefixed msgpack on a binary stream.
  using Handler = std::function<Value(const Caller& caller, const Value& request)>;
  /// Serves hivemind's unary call: bytes, under 4 MiB each way. Stock peers send protobuf.
  using UnaryHandler = std::function<std::string(const Caller& caller, std::string_view request)>;
  /// The stream is closed when the handler returns, unless the handler has moved it elsewhere. An
  /// exception ends the stream as Stream::fail() does.
  using StreamHandler = std::function<void(const Caller& caller, Stream& stream)>;
  using StreamingHandler = std::function<void(const Caller& caller, ItemStream& items)>;

  // Asynchronous handlers run on the node's loop, so they must not block. They occupy no thread,
  // however long a call or a stream stays open. To keep its stream, a handler moves it elsewhere.

  using AsyncHandler =
      std::function<void(const Caller& caller, Value request, Responder<Value> respond)>;
  using AsyncUnaryHandler = std::function<void(const Caller& caller, std::string request,
                                               Responder<std::string> respond)>;

  explicit Endpoint(Node& node, const EndpointOptions& options = {});
  /// A moved-from Endpoint may only be destroyed or assigned to.
  Endpoint(Endpoint&& other) noexcept = default;
  Endpoint& operator=(Endpoint&& other) noexcept;
  /// Calls close().
  ~Endpoint();

  /// A node has one handler for each name. Adding a second fails with `invalid_argument`. Only the
  /// node's own "ReachabilityProtocol.rpc_check" gives way, until the new handler is removed.
  Result<> add_handler(const std::string& name, Handler handler);
  Result<> add_unary_handler(const std::string& name, UnaryHandler handler);
  Result<> add_stream_handler(const std::string& name, StreamHandler handler);
  Result<> add_streaming_handler(const std::string& name, StreamingHandler handler);
  Result<> add_async_handler(const std::string& name, AsyncHandler handler);
  Result<> add_async_unary_handler(const std::string& name, AsyncUnaryHandler handler);
  Result<> add_async_stream_handler(const std::string& name, StreamHandler handler);
  Result<> add_async_streaming_handler(const std::string& name, StreamingHandler handler);
  /// Returns whether this endpoint had such a handler. Calls that are in progress continue.
  bool remove_handler(const std::string& name);

  Result<Value> call(const Callee& callee, const std::string& name, const Value& request,
                     const RpcOptions& options = {});
  Result<std::string> call_unary(const Callee& callee, const std::string& name, std::string request,
                                 const RpcOptions& options = {});
  Result<Stream> open_stream(const Callee& callee, const std::string& name,
                             const RpcOptions& options = {});
  Result<ItemStream> call_streaming(const Callee& callee, const std::string& name,
                                    const RpcOptions& options = {});

  /// Waits until the node is connected to at least `count` peers, and returns all connected peers.
  Result<std::vector<PeerId>> wait_for_peers(std::size_t count, const RpcOptions& options = {});

  void async_call(const Callee& callee, const std::string& name, const Value& request,
                  const RpcOptions& options, Callback<Result<Value>> done);
  void async_call_unary(const Callee& callee, const std::string& name, std::string request,
                        const RpcOptions& options, Callback<Result<std::string>> done);
  void async_open_stream(const Callee& callee, const std::string& name, const RpcOptions& options,
                         Callback<Result<Stream>> done);
  void async_call_streaming(const Callee& callee, const std::string& name,
                            const RpcOptions& options, Callback<Result<ItemStream>> done);
  void async_wait_for_peers(std::size_t count, const RpcOptions& options,
                            Callback<Result<std::vector<PeerId>>> done);

  /// Removes this endpoint's handlers, and cancels its calls and streams. It then waits for running
  /// handlers to return, unless it is called from one. The node and other endpoints keep working.
  void close();
  /// Like close(), but returns at once. `done` runs when the handlers have returned.
  void async_close(std::function<void()> done);

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
