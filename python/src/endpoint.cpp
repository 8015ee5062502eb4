#include <hivekad/endpoint.hpp>

#include "call.hpp"
#include "node.hpp"
#include "streams.hpp"
#include "tensors.hpp"

namespace hivekad::python {
namespace {

using EndpointHandle = Handle<Endpoint>;

nb::object open_endpoint(const NodeHandle& node, Arg threads, Arg waiting, Arg bytes) {
  const EndpointOptions options{to_count(threads, "max_threads"),
                                to_count(waiting, "max_waiting_calls"),
                                to_count(bytes, "max_message_bytes")};
  return handle_of(
      without_gil([&, &host = *node.get()] { return share(Endpoint(host, options)); }));
}

/// A peer id as text or an address, and then any hints.
Callee to_callee(Arg peer) {
  std::vector<std::string> texts = to_texts(peer, "an address");
  if (texts.size() == 1) return texts[0];
  return {PeerId::parse(texts.at(0)).value(), {texts.begin() + 1, texts.end()}};
}

/// Needs the GIL.
nb::object serve(const Kept& handler, const Caller& caller, const nb::object& request) {
  return invoke(handler.get(), nb::make_tuple(bytes_of(caller.peer.bytes()),
                                              nb::cast(caller.stop, nb::rv_policy::copy), request));
}

Endpoint::Handler value_handler(const Kept& handler) {
  return [handler](const Caller& caller, const Value& request) {
    Value reply;
    with_python(Place::handler,
                [&] { reply = to_value(serve(handler, caller, to_python(request))); });
    return reply;
  };
}

Endpoint::UnaryHandler unary_handler(const Kept& handler) {
  return [handler](const Caller& caller, std::string_view request) {
    std::string reply;
    with_python(Place::handler, [&] {
      reply = to_payload(serve(handler, caller, bytes_of(request)), "the reply");
    });
    return reply;
  };
}

template <class T>
std::function<void(const Caller&, T&)> stream_handler(const Kept& handler) {
  return [handler](const Caller& caller, T& stream) {
    const Loan<T> loan(stream);
    with_python(Place::handler, [&] { serve(handler, caller, handle_of(loan.slot)); });
  };
}

template <auto Add, auto Wrap>
void add_handler(const EndpointHandle& self, Arg given, Arg function) {
  const std::string name = to_text(given, "name");
  const auto handler = Wrap(keep(function));
  without_gil([&, &endpoint = *self.get()] { (endpoint.*Add)(name, handler).value(); });
}

template <class T, auto Open>
nb::object open_stream(const EndpointHandle& self, Arg peer, Arg name, Arg timeout) {
  require_may_wait();
  Call call;
  // Shared at once, so that a stream which nobody takes is closed without the GIL.
  const auto finish = call.finisher(
      [](const auto& stream) { return handle_of(std::make_shared<Slot<T>>(stream.value())); });
  (*self.get().*Open)(to_callee(peer), to_text(name, "name"), {to_timeout(timeout), call.token()},
                      [finish](Result<T> stream) { finish(share_result(std::move(stream))); });
  return call.get();
}

Call call_value(const EndpointHandle& self, Arg peer, Arg name, Arg request, Arg timeout) {
  Call call;
  self->async_call(to_callee(peer), to_text(name, "name"), to_value(request),
                   {to_timeout(timeout), call.token()}, call.finisher(as_value));
  return call;
}

Call call_unary(const EndpointHandle& self, Arg peer, Arg name, Arg request, Arg timeout) {
  Call call;
  self->async_call_unary(to_callee(peer), to_text(name, "name"), to_payload(request, "request"),
                         {to_timeout(timeout), call.token()}, call.finisher(as_bytes));
  return call;
}

nb::object wait_for_peers(const EndpointHandle& self, Arg count, Arg timeout) {
  Call call;
  self->async_wait_for_peers(
      to_count(count, "count"), {to_timeout(timeout), call.token()},
      call.finisher([](const auto& peers) { return list_of(peers.value(), peer_of); }));
  return call.get();
}

}  // namespace

void bind_endpoint(nb::module_& module) {
  nb::class_<std::stop_token> token(module, "StopToken");
  add(token, "requested", [](const std::stop_token& self) { return self.stop_requested(); });

  add(module, "open_endpoint", open_endpoint);
  nb::class_<EndpointHandle> type(module, "Endpoint");
  add(type, "add_handler", &add_handler<&Endpoint::add_handler, value_handler>);
  add(type, "add_unary_handler", &add_handler<&Endpoint::add_unary_handler, unary_handler>);
  add(type, "add_stream_handler",
      &add_handler<&Endpoint::add_stream_handler, stream_handler<Stream>>);
  add(type, "add_streaming_handler",
      &add_handler<&Endpoint::add_streaming_handler, stream_handler<ItemStream>>);
  add(type, "remove_handler", [](const EndpointHandle& self, Arg given) {
    const std::string name = to_text(given, "name");
    return without_gil([&, &endpoint = *self.get()] { return endpoint.remove_handler(name); });
  });
  add(type, "call", call_value);
  add(type, "call_unary", call_unary);
  add(type, "open_stream", &open_stream<Stream, &Endpoint::async_open_stream>);
  add(type, "call_streaming", &open_stream<ItemStream, &Endpoint::async_call_streaming>);
  add(type, "wait_for_peers", wait_for_peers);
  add(type, "close", &closing<Endpoint>);
}

}  // namespace hivekad::python
