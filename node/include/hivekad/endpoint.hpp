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

/// Whom to call. A peer id is enough for a member of the swarm.
struct Callee {
  Callee(const PeerId& id) : peer(id) {}
  /// The addresses are hints, which spare a search.
  Callee(const PeerId& id, std::vector<std::string> hints)
      : peer(id), addresses(std::move(hints)) {}
  /// A peer id as text, or the address of a peer that need not be in any swarm.
  Callee(std::string text) : addresses{std::move(text)} {}
  Callee(const char* text) : addresses{text} {}

  PeerId peer;
  std::vector<std::string> addresses;
};

struct Caller {
  /// Proven by the connection's handshake.
  PeerId peer;
  /// Asked to stop when the caller has given up or is gone, or the Endpoint closes. A
  /// std::stop_callback on it runs on the node's loop, and must not block.
  std::stop_token stop;
};

struct RpcOptions {
  /// For finding and dialling the peer too. For a stream, it bounds only the opening.
  Duration timeout = kDefaultTimeout;
  /// Ends the call with `cancelled`, and tells the handler.
  std::stop_token stop;
};

struct EndpointOptions {
  /// Handlers run on threads that are made as needed. One peer may keep half of them busy.
  std::size_t max_threads = 256;
  /// Calls that wait for a thread, and again those that wait for memory or for an asynchronous
  /// handler's reply. One peer may have half of them, and one more is refused.
  std::size_t max_waiting_calls = 4096;
  /// For a request that a handler of values is sent, and for a reply to call(). Decoded, each
  /// item of a value takes 40 bytes, and those may come to this or to Limits::max_buffered_bytes.
  std::uint64_t max_message_bytes = std::uint64_t{256} << 20;
};

/// Answers one call. Any thread may call it, at once or later, and only the first answer counts.
/// The caller gets an error as `refused` if it has that code, and otherwise as `handler_failed`,
/// which it also gets if the last copy of the responder is destroyed unused.
template <class T>
using Responder = std::function<void(Result<T> reply)>;

/// Serves named handlers on a node, and calls those of other peers, stock hivemind included. Any
/// number of endpoints may share a node, each with its own handlers. Any thread may use one, and it
/// may outlive its node.
///
/// What a handler throws reaches the caller as `handler_failed`, with its message. A call also
/// fails with `unsupported` if the peer has no such handler, `unreachable`, `timed_out`, `refused`
/// past a limit, or `cancelled`. No call is ever repeated. Callbacks are as for a Node.
class Endpoint {
 public:
  // These handlers run on the endpoint's own threads, so they may block and make blocking calls.

  /// One value each way, as msgpack in a length-prefixed message on a binary stream.
  using Handler = std::function<Value(const Caller& caller, const Value& request)>;
  /// hivemind's unary call, with under 4 MiB each way. Stock peers put protobuf in it.
  using UnaryHandler = std::function<std::string(const Caller& caller, std::string_view request)>;
  /// The stream is closed when the handler returns, unless the handler has moved it away. Throwing
  /// ends it as Stream::fail() does.
  using StreamHandler = std::function<void(const Caller& caller, Stream& stream)>;
  using StreamingHandler = std::function<void(const Caller& caller, ItemStream& items)>;

  // These run on the node's loop, as callbacks do. They must not block, and take no thread however
  // long they keep a call or a stream. The stream handlers keep theirs by moving it away.

  using AsyncHandler =
      std::function<void(const Caller& caller, Value request, Responder<Value> respond)>;
  using AsyncUnaryHandler = std::function<void(const Caller& caller, std::string request,
                                               Responder<std::string> respond)>;

  explicit Endpoint(Node& node, const EndpointOptions& options = {});
  /// One that was moved from may only be destroyed or assigned to.
  Endpoint(Endpoint&& other) noexcept = default;
  Endpoint& operator=(Endpoint&& other) noexcept;
  /// Closes.
  ~Endpoint();

  /// A name has one handler on a node. A second is an `invalid_argument`.
  Result<> add_handler(const std::string& name, Handler handler);
  Result<> add_unary_handler(const std::string& name, UnaryHandler handler);
  Result<> add_stream_handler(const std::string& name, StreamHandler handler);
  Result<> add_streaming_handler(const std::string& name, StreamingHandler handler);
  Result<> add_async_handler(const std::string& name, AsyncHandler handler);
  Result<> add_async_unary_handler(const std::string& name, AsyncUnaryHandler handler);
  Result<> add_async_stream_handler(const std::string& name, StreamHandler handler);
  Result<> add_async_streaming_handler(const std::string& name, StreamingHandler handler);
  /// Calls under way go on. Returns whether this endpoint had such a handler.
  bool remove_handler(const std::string& name);

  Result<Value> call(const Callee& callee, const std::string& name, const Value& request,
                     const RpcOptions& options = {});
  Result<std::string> call_unary(const Callee& callee, const std::string& name, std::string request,
                                 const RpcOptions& options = {});
  Result<Stream> open_stream(const Callee& callee, const std::string& name,
                             const RpcOptions& options = {});
  Result<ItemStream> call_streaming(const Callee& callee, const std::string& name,
                                    const RpcOptions& options = {});

  /// Waits until the node is connected to at least that many peers, and gives them all.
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

  /// Removes its handlers, cancels its calls and streams, and waits for its running handlers to
  /// return, unless it is called from one. The node and its other endpoints go on.
  void close();
  /// The same, and the callback says when the handlers have returned.
  void async_close(std::function<void()> done);

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
