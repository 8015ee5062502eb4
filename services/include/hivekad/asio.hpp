#pragma once

#include <functional>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/execution/outstanding_work.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>

#include <hivekad/hivekad.hpp>

// Adapts each asynchronous call to Asio's completion tokens. The object is the first argument, and
// the token is the last:
//
//   auto found = co_await hivekad::async_get(node, "key", {.latest = true}, asio::use_awaitable);
//
// The completion handler runs on its associated executor, and gets the same result as a callback
// would. With a token that starts lazily, as use_awaitable does, the object has to outlive the
// wait. To cancel a call, use the stop token in its options.

namespace hivekad {
namespace detail {

/// The signature of a method's callback, which is its last parameter.
template <class Last>
struct Signature;
template <class... Outcome>
struct Signature<std::function<void(Outcome...)>> {
  using Type = void(Outcome...);
};
template <class Object, class... Parameters>
auto signature_of(void (Object::*)(Parameters...))
    -> Signature<std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>>;
template <class Object, class... Parameters>
auto signature_of(void (Object::*)(Parameters...) const)
    -> Signature<std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>>;

/// Calls the method with the arguments, which it moves from, and with a callback for the token.
template <class Method, class Object, class Token, class... Arguments>
auto initiate(Method method, Object& object, Token&& token, Arguments&... arguments) {
  namespace asio = boost::asio;
  auto initiation = [method, &object](auto handler, Arguments... given) {
    // Keeps the handler's context from running out of work meanwhile.
    auto executor = asio::prefer(asio::get_associated_executor(handler),
                                 asio::execution::outstanding_work.tracked);
    // Shared, since a callback has to be copyable and a handler need not be.
    auto shared = std::make_shared<decltype(handler)>(std::move(handler));
    (object.*method)(std::move(given)..., [executor, shared](auto... outcome) {
      asio::post(executor,
                 [ready = std::move(*shared), ... results = std::move(outcome)]() mutable {
                   std::move(ready)(std::move(results)...);
                 });
    });
  };
  using Completion = typename decltype(signature_of(method))::Type;
  return asio::async_initiate<Token, Completion>(initiation, token, std::move(arguments)...);
}

}  // namespace detail

template <class Token>
auto async_store(Node& node, Key key, Value value, WriteOptions options, Token&& token) {
  return detail::initiate(&Node::async_store, node, std::forward<Token>(token), key, value,
                          options);
}

template <class Token>
auto async_get(Node& node, Key key, GetOptions options, Token&& token) {
  return detail::initiate(&Node::async_get, node, std::forward<Token>(token), key, options);
}

template <class Token>
auto async_remove(Node& node, Key key, RemoveOptions options, Token&& token) {
  return detail::initiate(&Node::async_remove, node, std::forward<Token>(token), key, options);
}

template <class Token>
auto async_store_many(Node& node, std::vector<Write> writes, StoreManyOptions options,
                      Token&& token) {
  return detail::initiate(&Node::async_store_many, node, std::forward<Token>(token), writes,
                          options);
}

template <class Token>
auto async_get_many(Node& node, std::vector<Key> keys, GetOptions options, Token&& token) {
  return detail::initiate(&Node::async_get_many, node, std::forward<Token>(token), keys, options);
}

template <class Token>
auto async_keep_alive(Node& node, Key key, Value value, LeaseOptions options, Token&& token) {
  return detail::initiate(&Node::async_keep_alive, node, std::forward<Token>(token), key, value,
                          options);
}

template <class Token>
auto async_holders(Node& node, Key key, CallOptions options, Token&& token) {
  return detail::initiate(&Node::async_holders, node, std::forward<Token>(token), key, options);
}

template <class Token>
auto async_scan(Node& node, ScanOptions options, Token&& token) {
  return detail::initiate(&Node::async_scan, node, std::forward<Token>(token), options);
}

template <class Token>
auto async_restore(Node& node, std::vector<Record> records, CallOptions options, Token&& token) {
  return detail::initiate(&Node::async_restore, node, std::forward<Token>(token), records, options);
}

template <class Token>
auto async_join(Node& node, CallOptions options, Token&& token) {
  return detail::initiate(&Node::async_join, node, std::forward<Token>(token), options);
}

template <class Token>
auto async_sleep(Node& node, WaitOptions options, Token&& token) {
  return detail::initiate(&Node::async_sleep, node, std::forward<Token>(token), options);
}

template <class Token>
auto async_stop(Node& node, Token&& token) {
  return detail::initiate(&Node::async_stop, node, std::forward<Token>(token));
}

template <class Token>
auto async_update(Lease& lease, Value value, CallOptions options, Token&& token) {
  return detail::initiate(&Lease::async_update, lease, std::forward<Token>(token), value, options);
}

template <class Token>
auto async_cancel(Lease& lease, Token&& token) {
  return detail::initiate(&Lease::async_cancel, lease, std::forward<Token>(token));
}

template <class Token>
auto async_next(Watch& watch, WaitOptions options, Token&& token) {
  return detail::initiate(&Watch::async_next, watch, std::forward<Token>(token), options);
}

template <class Token>
auto async_call(Endpoint& endpoint, Callee callee, std::string name, Value request,
                RpcOptions options, Token&& token) {
  return detail::initiate(&Endpoint::async_call, endpoint, std::forward<Token>(token), callee, name,
                          request, options);
}

template <class Token>
auto async_call_unary(Endpoint& endpoint, Callee callee, std::string name, std::string request,
                      RpcOptions options, Token&& token) {
  return detail::initiate(&Endpoint::async_call_unary, endpoint, std::forward<Token>(token), callee,
                          name, request, options);
}

template <class Token>
auto async_open_stream(Endpoint& endpoint, Callee callee, std::string name, RpcOptions options,
                       Token&& token) {
  return detail::initiate(&Endpoint::async_open_stream, endpoint, std::forward<Token>(token),
                          callee, name, options);
}

template <class Token>
auto async_call_streaming(Endpoint& endpoint, Callee callee, std::string name, RpcOptions options,
                          Token&& token) {
  return detail::initiate(&Endpoint::async_call_streaming, endpoint, std::forward<Token>(token),
                          callee, name, options);
}

template <class Token>
auto async_wait_for_peers(Endpoint& endpoint, std::size_t count, RpcOptions options,
                          Token&& token) {
  return detail::initiate(&Endpoint::async_wait_for_peers, endpoint, std::forward<Token>(token),
                          count, options);
}

template <class Token>
auto async_close(Endpoint& endpoint, Token&& token) {
  return detail::initiate(&Endpoint::async_close, endpoint, std::forward<Token>(token));
}

template <class Token>
auto async_write(Stream& stream, Payload bytes, CallOptions options, Token&& token) {
  return detail::initiate(&Stream::async_write, stream, std::forward<Token>(token), bytes, options);
}

template <class Token>
auto async_read(Stream& stream, std::size_t max_bytes, CallOptions options, Token&& token) {
  return detail::initiate(&Stream::async_read, stream, std::forward<Token>(token), max_bytes,
                          options);
}

template <class Token>
auto async_read_into(Stream& stream, ByteSink sink, Token&& token) {
  return detail::initiate(&Stream::async_read_into, stream, std::forward<Token>(token), sink);
}

template <class Token>
auto async_send_bytes(Stream& stream, Payload message, CallOptions options, Token&& token) {
  return detail::initiate(&Stream::async_send_bytes, stream, std::forward<Token>(token), message,
                          options);
}

template <class Token>
auto async_receive_bytes(Stream& stream, ReceiveOptions options, Token&& token) {
  return detail::initiate(&Stream::async_receive_bytes, stream, std::forward<Token>(token),
                          options);
}

template <class Token>
auto async_send(Stream& stream, Value value, CallOptions options, Token&& token) {
  return detail::initiate(&Stream::async_send, stream, std::forward<Token>(token), value, options);
}

template <class Token>
auto async_receive(Stream& stream, ReceiveOptions options, Token&& token) {
  return detail::initiate(&Stream::async_receive, stream, std::forward<Token>(token), options);
}

template <class Token>
auto async_send_frames(Stream& stream, std::vector<FrameView> frames, CallOptions options,
                       Token&& token) {
  return detail::initiate(&Stream::async_send_frames, stream, std::forward<Token>(token), frames,
                          options);
}

template <class Token>
auto async_receive_frames(Stream& stream, FrameOptions options, Token&& token) {
  return detail::initiate(&Stream::async_receive_frames, stream, std::forward<Token>(token),
                          options);
}

template <class Token>
auto async_send_tensors(Stream& stream, std::vector<Tensor> tensors, CallOptions options,
                        Token&& token) {
  return detail::initiate(&Stream::async_send_tensors, stream, std::forward<Token>(token), tensors,
                          options);
}

template <class Token>
auto async_receive_tensors(Stream& stream, FrameOptions options, Token&& token) {
  return detail::initiate(&Stream::async_receive_tensors, stream, std::forward<Token>(token),
                          options);
}

template <class Token>
auto async_send(ItemStream& items, Payload item, CallOptions options, Token&& token) {
  return detail::initiate(&ItemStream::async_send, items, std::forward<Token>(token), item,
                          options);
}

template <class Token>
auto async_finish(ItemStream& items, CallOptions options, Token&& token) {
  return detail::initiate(&ItemStream::async_finish, items, std::forward<Token>(token), options);
}

template <class Token>
auto async_receive(ItemStream& items, ReceiveOptions options, Token&& token) {
  return detail::initiate(&ItemStream::async_receive, items, std::forward<Token>(token), options);
}

template <class Token>
auto async_identify(Inspector& inspector, Callee callee, CallOptions options, Token&& token) {
  return detail::initiate(&Inspector::async_identify, inspector, std::forward<Token>(token), callee,
                          options);
}

template <class Token>
auto async_ping(Inspector& inspector, PeerId peer, CallOptions options, Token&& token) {
  return detail::initiate(&Inspector::async_ping, inspector, std::forward<Token>(token), peer,
                          options);
}

template <class Token>
auto async_contacts_of(Inspector& inspector, PeerId peer, Id node_id, CallOptions options,
                       Token&& token) {
  return detail::initiate(&Inspector::async_contacts_of, inspector, std::forward<Token>(token),
                          peer, node_id, options);
}

template <class Token>
auto async_dial_back(Inspector& inspector, PeerId peer, CallOptions options, Token&& token) {
  return detail::initiate(&Inspector::async_dial_back, inspector, std::forward<Token>(token), peer,
                          options);
}

template <class Token>
auto async_wait(Barrier& barrier, Value value, WaitOptions options, Token&& token) {
  return detail::initiate(&Barrier::async_wait, barrier, std::forward<Token>(token), value,
                          options);
}

template <class Token>
auto async_join(Group& group, Value value, WaitOptions options, Token&& token) {
  return detail::initiate(&Group::async_join, group, std::forward<Token>(token), value, options);
}

template <class Token>
auto async_wait_for_end(Group& group, WaitOptions options, Token&& token) {
  return detail::initiate(&Group::async_wait_for_end, group, std::forward<Token>(token), options);
}

template <class Token>
auto async_host_of(Group& group, std::int64_t rank, WaitOptions options, Token&& token) {
  return detail::initiate(&Group::async_host_of, group, std::forward<Token>(token), rank, options);
}

template <class Token>
auto async_average(Group& group, std::vector<Tensor> tensors, AverageOptions options,
                   Token&& token) {
  return detail::initiate(&Group::async_average, group, std::forward<Token>(token), tensors,
                          options);
}

template <class Token>
auto async_leave(Group& group, WaitOptions options, Token&& token) {
  return detail::initiate(&Group::async_leave, group, std::forward<Token>(token), options);
}

template <class Token>
auto async_dissolve(Group& group, Value reason, WaitOptions options, Token&& token) {
  return detail::initiate(&Group::async_dissolve, group, std::forward<Token>(token), reason,
                          options);
}

template <class Token>
auto async_register_dispatcher(Registry& registry, std::int64_t id, std::string address,
                               WaitOptions options, Token&& token) {
  return detail::initiate(&Registry::async_register_dispatcher, registry,
                          std::forward<Token>(token), id, address, options);
}

template <class Token>
auto async_wait_for_dispatcher(Registry& registry, std::int64_t id, WaitOptions options,
                               Token&& token) {
  return detail::initiate(&Registry::async_wait_for_dispatcher, registry,
                          std::forward<Token>(token), id, options);
}

template <class Token>
auto async_register_worker(Registry& registry, std::int64_t dispatcher, std::int64_t worker,
                           WaitOptions options, Token&& token) {
  return detail::initiate(&Registry::async_register_worker, registry, std::forward<Token>(token),
                          dispatcher, worker, options);
}

template <class Token>
auto async_wait_for_workers(Registry& registry, std::int64_t dispatcher, WaitOptions options,
                            Token&& token) {
  return detail::initiate(&Registry::async_wait_for_workers, registry, std::forward<Token>(token),
                          dispatcher, options);
}

template <class Token>
auto async_shut_down(Registry& registry, WaitOptions options, Token&& token) {
  return detail::initiate(&Registry::async_shut_down, registry, std::forward<Token>(token),
                          options);
}

template <class Token>
auto async_wait_for_shutdown(Registry& registry, WaitOptions options, Token&& token) {
  return detail::initiate(&Registry::async_wait_for_shutdown, registry, std::forward<Token>(token),
                          options);
}

template <class Token>
auto async_emit(Events& events, std::string topic, Value payload, CallOptions options,
                Token&& token) {
  return detail::initiate(&Events::async_emit, events, std::forward<Token>(token), topic, payload,
                          options);
}

template <class Token>
auto async_on(Events& events, std::string topic, Events::Handler handler, CallOptions options,
              Token&& token) {
  return detail::initiate(&Events::async_on, events, std::forward<Token>(token), topic, handler,
                          options);
}

template <class Token>
auto async_once(Events& events, std::string topic, Events::Handler handler, CallOptions options,
                Token&& token) {
  return detail::initiate(&Events::async_once, events, std::forward<Token>(token), topic, handler,
                          options);
}

template <class Token>
auto async_off(Events& events, Events::HandlerId handler, Token&& token) {
  return detail::initiate(&Events::async_off, events, std::forward<Token>(token), handler);
}

template <class Token>
auto async_wait_for_subscribers(Events& events, std::string topic, std::size_t count,
                                WaitOptions options, Token&& token) {
  return detail::initiate(&Events::async_wait_for_subscribers, events, std::forward<Token>(token),
                          topic, count, options);
}

template <class Token>
auto async_flush(Events& events, WaitOptions options, Token&& token) {
  return detail::initiate(&Events::async_flush, events, std::forward<Token>(token), options);
}

template <class Token>
auto async_close(Events& events, Token&& token) {
  return detail::initiate(&Events::async_close, events, std::forward<Token>(token));
}

}  // namespace hivekad
