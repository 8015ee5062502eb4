// An Endpoint's outgoing calls. Values are encoded in the caller's thread.

#include <type_traits>
#include <utility>

#include "node/rpc/endpoint_impl.hpp"
#include "node/rpc/outgoing.hpp"

namespace hivekad {
namespace {

using node::Call;
using node::Runtime;

/// As node::operation(), but closing the endpoint ends it too. `impl` is an Endpoint::Impl.
template <class T>
Call<Result<T>> operation(const auto& impl, const RpcOptions& options, auto start) {
  return [impl, options, start = std::move(start)](const node::RuntimeOrError& node,
                                                   Callback<Result<T>> done) mutable {
    const auto runtime = node ? impl->runtime() : node;
    if (!runtime) return done(runtime.error());
    if (options.stop.stop_requested()) return done(call_cancelled());
    start(**runtime, net::Operation<T>::begin(impl->node->loop(), options.timeout, options.stop,
                                              &impl->pending, std::move(done)));
  };
}

Call<Result<std::string>> calling(const auto& impl, const Callee& callee, net::CallKind kind,
                                  const std::string& name, std::string request,
                                  const RpcOptions& options) {
  node::OutgoingCall call{kind, name, std::move(request), impl->options.max_message_bytes};
  return operation<std::string>(
      impl, options,
      [callee, call = std::move(call)](Runtime& runtime, const auto& waiting) mutable {
        node::place_call(runtime, callee, std::move(call), waiting);
      });
}

/// `Handle` is Stream or ItemStream.
template <class Handle>
Call<Result<Handle>> opening(const auto& impl, const Callee& callee, const std::string& name,
                             const RpcOptions& options) {
  using Channel = std::shared_ptr<net::Channel>;
  using Role = node::StreamImpl::Role;
  const auto open = [callee, name](Runtime& runtime, const auto& waiting) {
    node::open_channel(runtime, callee, name, waiting);
  };
  return node::then(operation<Channel>(impl, options, open),
                    [impl](const Result<Channel>& channel) -> Result<Handle> {
                      if (!channel) return channel.error();
                      const Role role =
                          std::is_same_v<Handle, Stream> ? Role::stream : Role::item_caller;
                      return impl->wrap(*channel, role)->template handle<Handle>();
                    });
}

Call<Result<std::vector<PeerId>>> awaiting_peers(const auto& impl, std::size_t count,
                                                 const RpcOptions& options) {
  const auto watch = [count](Runtime& runtime, const auto& waiting) {
    waiting->describe_wait = [&host = runtime.host(), count] {
      return fmt::format("with {} of {} peers", host.peers().size(), count);
    };
    runtime.watch_peers([&host = runtime.host(), count, weak = std::weak_ptr(waiting)] {
      const auto open = weak.lock();
      if (open && host.peers().size() >= count) open->finish(host.peers());
      return !open || open->is_over();
    });
  };
  return operation<std::vector<PeerId>>(impl, options, watch);
}

Result<Value> decoded_reply(std::uint64_t bound, const Result<std::string>& reply) {
  if (!reply) return reply.error();
  auto value = Value::from_msgpack(*reply, bound);
  if (!value) return value.error().within("the reply");
  return value;
}

}  // namespace

Result<Value> Endpoint::call(const Callee& callee, const std::string& name, const Value& request,
                             const RpcOptions& options) {
  return decoded_reply(impl_->max_decoded_bytes(),
                       impl_->node->wait_for(calling(impl_, callee, net::CallKind::value, name,
                                                     request.to_msgpack(), options)));
}

Result<std::string> Endpoint::call_unary(const Callee& callee, const std::string& name,
                                         std::string request, const RpcOptions& options) {
  return impl_->node->wait_for(
      calling(impl_, callee, net::CallKind::unary, name, std::move(request), options));
}

Result<Stream> Endpoint::open_stream(const Callee& callee, const std::string& name,
                                     const RpcOptions& options) {
  return impl_->node->wait_for(opening<Stream>(impl_, callee, name, options));
}

Result<ItemStream> Endpoint::call_streaming(const Callee& callee, const std::string& name,
                                            const RpcOptions& options) {
  return impl_->node->wait_for(opening<ItemStream>(impl_, callee, name, options));
}

Result<std::vector<PeerId>> Endpoint::wait_for_peers(std::size_t count, const RpcOptions& options) {
  return impl_->node->wait_for(awaiting_peers(impl_, count, options));
}

void Endpoint::async_call(const Callee& callee, const std::string& name, const Value& request,
                          const RpcOptions& options, Callback<Result<Value>> done) {
  impl_->node->launch(
      node::then(calling(impl_, callee, net::CallKind::value, name, request.to_msgpack(), options),
                 std::bind_front(decoded_reply, impl_->max_decoded_bytes())),
      std::move(done));
}

void Endpoint::async_call_unary(const Callee& callee, const std::string& name, std::string request,
                                const RpcOptions& options, Callback<Result<std::string>> done) {
  impl_->node->launch(
      calling(impl_, callee, net::CallKind::unary, name, std::move(request), options),
      std::move(done));
}

void Endpoint::async_open_stream(const Callee& callee, const std::string& name,
                                 const RpcOptions& options, Callback<Result<Stream>> done) {
  impl_->node->launch(opening<Stream>(impl_, callee, name, options), std::move(done));
}

void Endpoint::async_call_streaming(const Callee& callee, const std::string& name,
                                    const RpcOptions& options, Callback<Result<ItemStream>> done) {
  impl_->node->launch(opening<ItemStream>(impl_, callee, name, options), std::move(done));
}

void Endpoint::async_wait_for_peers(std::size_t count, const RpcOptions& options,
                                    Callback<Result<std::vector<PeerId>>> done) {
  impl_->node->launch(awaiting_peers(impl_, count, options), std::move(done));
}

}  // namespace hivekad
