#include "node/rpc/endpoint_impl.hpp"

#include <algorithm>
#include <utility>

#include "core/value/depth.hpp"

namespace hivekad {

Endpoint::Impl::Impl(std::shared_ptr<node::NodeImpl> host, const EndpointOptions& settings)
    : node(std::move(host)),
      options(settings),
      workers_(
          std::make_shared<node::Workers>(std::max<std::size_t>(settings.max_threads, 1),
                                          std::max<std::size_t>(settings.max_waiting_calls, 1))),
      waiting_calls_(settings.max_waiting_calls, "waiting calls", "max_waiting_calls") {}

void Endpoint::Impl::attach() {
  node->run([&](node::Runtime* runtime) {
    runtime_ = runtime;
    if (runtime != nullptr) ticket_ = runtime->pending().add(std::bind_front(&Impl::shut, this));
  });
}

node::RuntimeOrError Endpoint::Impl::runtime() const {
  return runtime_ != nullptr ? node::RuntimeOrError(runtime_) : why_closed_;
}

std::shared_ptr<node::StreamImpl> Endpoint::Impl::wrap(std::shared_ptr<net::Channel> channel,
                                                       Role role) {
  const bool is_native = runtime_ != nullptr && runtime_->router().is_native(channel->peer());
  return std::make_shared<node::StreamImpl>(node, std::move(channel), role, is_native, pending);
}

Result<> Endpoint::Impl::add(const std::string& name,
                             const std::function<Result<>(net::Router&)>& install) {
  Result<> outcome;
  node->loop().run([&] {
    outcome = runtime_ != nullptr ? install(runtime_->router()) : why_closed_;
    if (!outcome) return;
    names_.insert(name);
    runtime_->network().be_findable();
  });
  return outcome;
}

Result<> Endpoint::Impl::add_call_handler(const std::string& name, net::CallKind kind, Place place,
                                          CallBody body) {
  // Weak, since a request may still be arriving when its endpoint goes.
  const auto handler =
      [weak = weak_from_this(), kind, place,
       shared = std::make_shared<const CallBody>(std::move(body))](net::IncomingCall call) {
        const auto self = weak.lock();
        if (self && self->runtime_ != nullptr)
          return self->admit(kind, place, shared, std::move(call));
        call.answer(Error{ErrorCode::refused, "the endpoint has closed"});
      };
  return add(name, [&](net::Router& router) {
    return router.add(name, kind, handler, options.max_message_bytes);
  });
}

Result<> Endpoint::Impl::add_stream_handler(const std::string& name, Role role, Place place,
                                            StreamBody body) {
  const auto handler = [this, role, place,
                        shared = std::make_shared<const StreamBody>(std::move(body))](
                           const std::shared_ptr<net::Channel>& channel) {
    std::stop_source stop;
    channel->when_ended([stop]() mutable { stop.request_stop(); });
    const Caller caller{channel->peer(), stop.get_token()};
    const auto stream = wrap(channel, role);
    // It runs even if the caller is gone, since what that sent before closing is still there.
    const Result<> started =
        run(place, caller.peer, [shared, caller, stream] { (*shared)(caller, *stream); });
    if (!started) channel->abort(started.error());
  };
  return add(name, [&](net::Router& router) { return router.add_stream(name, handler); });
}

void Endpoint::Impl::admit(net::CallKind kind, Place place,
                           const std::shared_ptr<const CallBody>& body,
                           net::IncomingCall incoming) {
  const std::size_t size = incoming.request.size();
  if (size > options.max_message_bytes) {
    return incoming.answer(net::message_too_long(size, options.max_message_bytes));
  }
  const auto bytes = kind == net::CallKind::value
                         ? decoded_size(incoming.request, max_decoded_bytes())
                         : Result<std::uint64_t>(0);
  if (!bytes) return incoming.answer(bytes.error());

  const auto call = std::make_shared<node::PendingCall>(node, std::move(incoming));
  call->belong_to(pending);
  net::MemoryBudget& budget = runtime_->budget();
  const bool has_room = budget.has_room(*bytes);
  if (!has_room || place == Place::loop) {
    auto taken = waiting_calls_.take(call->caller.peer, 1);
    if (!taken) return call->answer(taken.error());
    call->place = std::move(*taken);
  }
  const auto start = [self = shared_from_this(), &budget, bytes = *bytes, place, body, call] {
    if (bytes > net::MemoryBudget::kSmallBytes) call->memory = budget.take(bytes);
    // The workers count their own.
    if (place == Place::worker) call->place.reset();
    const Result<> started = self->run(place, call->caller.peer, [body, call] {
      if (!call->caller.stop.stop_requested()) return (*body)(call);
      call->answer(Error{ErrorCode::refused, call_cancelled().message});
    });
    if (!started) call->answer(started.error());
  };
  has_room ? start() : budget.when_room(*bytes, start);
}

Result<> Endpoint::Impl::run(Place place, const PeerId& caller, net::Task job) {
  if (place == Place::worker) return workers_->submit(caller, std::move(job));
  node->deliver([self = shared_from_this(), job = std::move(job)] {
    self->node->loop().run([&] {
      if (self->runtime_ != nullptr) job();
    });
  });
  return {};
}

bool Endpoint::Impl::remove_handler(const std::string& name) {
  bool removed = false;
  node->loop().run([&] {
    removed = names_.erase(name) != 0;
    if (removed) runtime_->router().remove(name);
  });
  return removed;
}

void Endpoint::Impl::close(std::function<void()> done) {
  const auto self = shared_from_this();  // A callback may destroy the Endpoint.
  node->loop().run([&] { shut({ErrorCode::cancelled, "the endpoint has closed"}); });
  if (!done) return workers_->close(!node->loop().would_deadlock());
  workers_->close(false, [host = node, done = std::move(done)] {
    host->post([host, done](node::Runtime* /*runtime*/) { host->loop().guard(done); });
  });
}

void Endpoint::Impl::shut(const Error& why) {
  if (runtime_ == nullptr) return;
  for (const std::string& name : std::exchange(names_, {})) runtime_->router().remove(name);
  runtime_ = nullptr;
  why_closed_ = why;
  ticket_.reset();
  pending.abort_all(why);
}

}  // namespace hivekad
