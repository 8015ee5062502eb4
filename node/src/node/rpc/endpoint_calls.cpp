// An Endpoint's outgoing calls. Values are encoded in the caller's thread.

#include <utility>

#include "node/api/verbs.hpp"
#include "node/rpc/decoding.hpp"
#include "node/rpc/endpoint_impl.hpp"

namespace hivekad {
namespace {

using node::Done;
using node::Errand;
using node::Venue;
using node::Verb;

/// `start` gets the line and the errand, on the loop.
template <class T>
Verb<Result<T>> errand(const auto& impl, const RpcOptions& options, auto start) {
  return
      [impl, options, start = std::move(start)](const Venue& venue, Done<Result<T>> done) mutable {
        const auto line = venue ? impl->line(*venue) : venue.error();
        if (!line) return done(line.error());
        if (options.stop.stop_requested())
          return done(Error{ErrorCode::cancelled, "the call was cancelled"});
        start(*line, Errand<T>::begin(line->loop, impl->pending, options, std::move(done)));
      };
}

Verb<Result<std::string>> calling(const auto& impl, const Callee& callee, net::CallKind kind,
                                  const std::string& name, std::string request,
                                  const RpcOptions& options) {
  node::OutgoingCall call{kind, name, std::move(request), impl->options.max_message_bytes};
  return errand<std::string>(
      impl, options,
      [callee, call = std::move(call)](const auto& line, const auto& waiting) mutable {
        node::place_call(line, callee, std::move(call), waiting);
      });
}

Result<std::shared_ptr<node::BlockingStream>> open(const auto& impl, const Callee& callee,
                                                   const std::string& name,
                                                   const RpcOptions& options) {
  using Channel = std::shared_ptr<net::Channel>;
  using Opened = Result<std::shared_ptr<node::BlockingStream>>;
  const auto opening = errand<Channel>(impl, options, [&](const auto& line, const auto& waiting) {
    node::open_channel(line, callee, name, waiting);
  });
  return node::wait_for<Opened>(*impl->host, [&](const Venue& venue, Done<Opened> done) {
    opening(venue, [impl, done = std::move(done)](const Result<Channel>& channel) {
      channel ? done(impl->wrap(*channel)) : done(channel.error());
    });
  });
}

Result<Value> decoded(const Result<std::string>& reply, std::uint64_t bound) {
  if (!reply) return reply.error();
  const auto size = node::decoded_size(*reply, bound);
  auto value = size ? Value::from_msgpack(*reply) : size.error();
  if (!value) return value.error().within("the reply");
  return value;
}

}  // namespace

Result<Value> Endpoint::call(const Callee& callee, const std::string& name, const Value& request,
                             const RpcOptions& options) {
  return decoded(node::wait_for(*impl_->host, calling(impl_, callee, net::CallKind::value, name,
                                                      request.to_msgpack(), options)),
                 impl_->max_decoded_bytes());
}

Result<std::string> Endpoint::call_unary(const Callee& callee, const std::string& name,
                                         std::string request, const RpcOptions& options) {
  return node::wait_for(*impl_->host, calling(impl_, callee, net::CallKind::unary, name,
                                              std::move(request), options));
}

void Endpoint::async_call(const Callee& callee, const std::string& name, const Value& request,
                          const RpcOptions& options, Node::Callback<Result<Value>> done) {
  node::launch<Result<std::string>>(
      *impl_->host,
      calling(impl_, callee, net::CallKind::value, name, request.to_msgpack(), options),
      [done = std::move(done),
       bound = impl_->max_decoded_bytes()](const Result<std::string>& reply) {
        if (done) done(decoded(reply, bound));
      });
}

void Endpoint::async_call_unary(const Callee& callee, const std::string& name, std::string request,
                                const RpcOptions& options,
                                Node::Callback<Result<std::string>> done) {
  node::launch(*impl_->host,
               calling(impl_, callee, net::CallKind::unary, name, std::move(request), options),
               std::move(done));
}

Result<Stream> Endpoint::open_stream(const Callee& callee, const std::string& name,
                                     const RpcOptions& options) {
  auto stream = open(impl_, callee, name, options);
  if (!stream) return stream.error();
  return Stream(std::move(*stream));
}

Result<ItemStream> Endpoint::call_streaming(const Callee& callee, const std::string& name,
                                            const RpcOptions& options) {
  auto stream = open(impl_, callee, name, options);
  if (!stream) return stream.error();
  return ItemStream(std::move(*stream), ItemStream::Side::caller);
}

Result<std::vector<PeerId>> Endpoint::wait_for_peers(std::size_t count, const RpcOptions& options) {
  const auto watch = [count](const node::Line& line, const auto& waiting) {
    waiting->describe_wait = [&host = line.host, count] {
      return fmt::format("with {} of {} peers", host.peers().size(), count);
    };
    line.switchboard.watch_peers([&host = line.host, count, weak = std::weak_ptr(waiting)] {
      const auto errand = weak.lock();
      if (errand && host.peers().size() >= count) errand->finish(host.peers());
      return !errand || errand->is_over();
    });
  };
  return node::wait_for(*impl_->host, errand<std::vector<PeerId>>(impl_, options, watch));
}

}  // namespace hivekad
