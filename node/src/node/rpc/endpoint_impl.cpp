#include "node/rpc/endpoint_impl.hpp"

#include <algorithm>
#include <utility>

namespace hivekad {

Endpoint::Impl::Impl(std::shared_ptr<Node::Impl> node, const EndpointOptions& settings)
    : host(std::move(node)),
      options(settings),
      workers_(
          std::make_shared<node::Workers>(std::max<std::size_t>(settings.max_threads, 1),
                                          std::max<std::size_t>(settings.max_waiting_calls, 1))) {}

void Endpoint::Impl::attach() {
  host->run([&](node::Runtime* runtime) {
    if (runtime == nullptr) return;
    switchboard_ = &runtime->switchboard();
    ticket_ = switchboard_->endpoints.add([this](const Error& why) { shut(why); });
  });
}

Result<node::Line> Endpoint::Impl::line(node::Runtime* runtime) const {
  if (runtime == nullptr || switchboard_ == nullptr) return why_closed_;
  return node::Line{host->loop(), runtime->host(), *switchboard_};
}

Endpoint::Impl::SharedStream Endpoint::Impl::wrap(std::shared_ptr<net::Channel> channel) {
  return std::make_shared<node::BlockingStream>(std::shared_ptr<net::Loop>(host, &host->loop()),
                                                std::move(channel), pending);
}

Result<> Endpoint::Impl::add(const std::string& name,
                             const std::function<Result<>(const node::Line&)>& install) {
  Result<> outcome;
  host->run([&](node::Runtime* runtime) {
    const auto open = line(runtime);
    outcome = open ? install(*open) : open.error();
    if (!outcome) return;
    names_.insert(name);
    runtime->be_findable();
  });
  return outcome;
}

Result<> Endpoint::Impl::add_call_handler(const std::string& name, net::CallKind kind,
                                          CallBody body) {
  // Weak, since a request may still be arriving when its endpoint goes.
  const auto handler = [weak = weak_from_this(), shared = std::make_shared<const CallBody>(
                                                     std::move(body))](net::IncomingCall call) {
    if (const auto self = weak.lock()) return self->run_call(shared, std::move(call));
    call.answer(Error{ErrorCode::refused, "the endpoint has closed"});
  };
  return add(name, [&](const node::Line& open) {
    return open.switchboard.add(name, kind, options.max_message_bytes, handler);
  });
}

Result<> Endpoint::Impl::add_stream_handler(const std::string& name, StreamBody body) {
  const auto shared = std::make_shared<const StreamBody>(std::move(body));
  return add(name, [&](const node::Line& open) {
    return open.host.add_handler(
        name, [this, shared](net::Stream stream) { run_stream(shared, std::move(stream)); });
  });
}

void Endpoint::Impl::run_call(const std::shared_ptr<const CallBody>& body, net::IncomingCall call) {
  if (call.request.size() > options.max_message_bytes) {
    return call.answer(net::message_too_long(call.request.size(), options.max_message_bytes));
  }
  const auto shared = std::make_shared<net::IncomingCall>(std::move(call));
  // Answering also drops the callback, whose captures belong to the loop.
  const auto answer = [shared](Result<std::string> reply) {
    if (const auto send = std::exchange(shared->answer, nullptr)) send(std::move(reply));
  };
  const auto ticket = pending.add([shared, answer](const Error& why) {
    answer(Error{ErrorCode::refused, why.message});
    shared->stop.request_stop();
  });
  const auto submitted =
      workers_->submit(shared->caller, [node = host, body, shared, answer, ticket] {
        const Caller caller{shared->caller, shared->stop.get_token()};
        Result<std::string> reply = Error{ErrorCode::refused, "the call was cancelled"};
        if (!caller.stop.stop_requested()) reply = (*body)(caller, shared->request);
        node->loop().run([&] { answer(std::move(reply)); });
      });
  if (!submitted) answer(submitted.error());
}

void Endpoint::Impl::run_stream(const std::shared_ptr<const StreamBody>& body, net::Stream stream) {
  auto channel = net::Channel::on(host->loop(), std::move(stream));
  std::stop_source stop;
  channel->when_ended([stop]() mutable { stop.request_stop(); });
  const Caller caller{channel->peer(), stop.get_token()};
  const SharedStream blocking = wrap(std::move(channel));
  // It runs even if the caller is gone, since what that sent before closing is still there.
  const auto submitted = workers_->submit(
      caller.peer, [body, caller, blocking, native = switchboard_->is_native(caller.peer)] {
        (*body)(caller, blocking, native);
      });
  if (!submitted) blocking->abort(submitted.error());
}

bool Endpoint::Impl::remove_handler(const std::string& name) {
  bool removed = false;
  host->loop().run([&] {
    removed = names_.erase(name) != 0;
    if (removed) switchboard_->remove(name);
  });
  return removed;
}

void Endpoint::Impl::close() {
  host->loop().run([&] { shut({ErrorCode::cancelled, "the endpoint has closed"}); });
  workers_->close(!host->loop().would_deadlock());
}

void Endpoint::Impl::shut(const Error& why) {
  if (switchboard_ == nullptr) return;
  for (const std::string& name : std::exchange(names_, {})) switchboard_->remove(name);
  switchboard_ = nullptr;
  why_closed_ = why;
  ticket_.reset();
  pending.abort_all(why);
}

}  // namespace hivekad
