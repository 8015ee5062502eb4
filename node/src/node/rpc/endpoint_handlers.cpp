// An Endpoint's life, and its kinds of handler.

#include <exception>
#include <utility>

#include "node/rpc/endpoint_impl.hpp"

namespace hivekad {
namespace {

using IncomingCall = std::shared_ptr<node::PendingCall>;

/// What the handler threw, as the error that its caller gets.
Result<> attempt(const auto& handler) try {
  handler();
  return {};
} catch (const std::exception& error) {
  return node::for_caller({ErrorCode::handler_failed, error.what()});
} catch (...) {
  return node::for_caller({ErrorCode::handler_failed, {}});
}

auto value_body(Endpoint::AsyncHandler handler) {
  return [handler = std::move(handler)](const IncomingCall& call) {
    auto request = Value::from_msgpack(std::exchange(call->request, {}));
    if (!request) return call->answer(Error{ErrorCode::refused, request.error().message});
    const auto respond = [call](const Result<Value>& reply) {
      call->answer(reply ? Result<std::string>(reply->to_msgpack()) : reply.error());
    };
    const Result<> ran = attempt([&] { handler(call->caller, std::move(*request), respond); });
    if (!ran) call->answer(ran.error());
  };
}

auto unary_body(Endpoint::AsyncUnaryHandler handler) {
  return [handler = std::move(handler)](const IncomingCall& call) {
    const auto respond = std::bind_front(&node::PendingCall::answer, call);
    const Result<> ran = attempt([&] { handler(call->caller, std::move(call->request), respond); });
    if (!ran) call->answer(ran.error());
  };
}

/// `Handle` is Stream or ItemStream.
template <class Handle>
auto stream_body(std::function<void(const Caller&, Handle&)> handler) {
  return [handler = std::move(handler)](const Caller& caller, node::StreamImpl& impl) {
    auto stream = impl.handle<Handle>();
    const Result<> ran = attempt([&] { handler(caller, stream); });
    if (!ran) impl.fail(ran.error());
  };
}

/// A blocking handler is an asynchronous one that replies before it returns.
auto replying_at_once(auto handler) {
  return [handler = std::move(handler)](const Caller& caller, const auto& request,
                                        const auto& respond) { respond(handler(caller, request)); };
}

}  // namespace

Endpoint::Endpoint(Node& node, const EndpointOptions& options)
    : impl_(std::make_shared<Impl>(node::NodeImpl::of(node), options)) {
  impl_->attach();
}

Endpoint& Endpoint::operator=(Endpoint&& other) noexcept {
  const auto old = std::exchange(impl_, std::exchange(other.impl_, nullptr));
  if (old) old->close();
  return *this;
}

Endpoint::~Endpoint() {
  if (impl_) impl_->close();
}

void Endpoint::close() {
  impl_->close();
}

void Endpoint::async_close(std::function<void()> done) {
  impl_->close(done ? std::move(done) : [] {});
}

Result<> Endpoint::add_handler(const std::string& name, Handler handler) {
  return impl_->add_call_handler(name, net::CallKind::value, Impl::Place::worker,
                                 value_body(replying_at_once(std::move(handler))));
}

Result<> Endpoint::add_unary_handler(const std::string& name, UnaryHandler handler) {
  return impl_->add_call_handler(name, net::CallKind::unary, Impl::Place::worker,
                                 unary_body(replying_at_once(std::move(handler))));
}

Result<> Endpoint::add_stream_handler(const std::string& name, StreamHandler handler) {
  return impl_->add_stream_handler(name, Impl::Role::stream, Impl::Place::worker,
                                   stream_body(std::move(handler)));
}

Result<> Endpoint::add_streaming_handler(const std::string& name, StreamingHandler handler) {
  return impl_->add_stream_handler(name, Impl::Role::item_handler, Impl::Place::worker,
                                   stream_body(std::move(handler)));
}

Result<> Endpoint::add_async_handler(const std::string& name, AsyncHandler handler) {
  return impl_->add_call_handler(name, net::CallKind::value, Impl::Place::loop,
                                 value_body(std::move(handler)));
}

Result<> Endpoint::add_async_unary_handler(const std::string& name, AsyncUnaryHandler handler) {
  return impl_->add_call_handler(name, net::CallKind::unary, Impl::Place::loop,
                                 unary_body(std::move(handler)));
}

Result<> Endpoint::add_async_stream_handler(const std::string& name, StreamHandler handler) {
  return impl_->add_stream_handler(name, Impl::Role::stream, Impl::Place::loop,
                                   stream_body(std::move(handler)));
}

Result<> Endpoint::add_async_streaming_handler(const std::string& name, StreamingHandler handler) {
  return impl_->add_stream_handler(name, Impl::Role::item_handler, Impl::Place::loop,
                                   stream_body(std::move(handler)));
}

bool Endpoint::remove_handler(const std::string& name) {
  return impl_->remove_handler(name);
}

}  // namespace hivekad
