#include "node/rpc/outgoing.hpp"

#include <utility>
#include <variant>
#include <vector>

#include <hivekad/text.hpp>

#include "net/rpc/unary.hpp"

namespace hivekad::node {
namespace {

using CallOperation = std::shared_ptr<net::Operation<std::string>>;
using Destination = std::variant<PeerId, net::Multiaddr>;

Result<Destination> destination_of(net::Host& host, const Callee& callee) {
  if (callee.peer.empty() && callee.addresses.size() == 1) {
    const std::string& text = callee.addresses[0];
    if (text.find_first_of("/:") == text.npos) {
      const auto peer = PeerId::parse(text);
      return peer ? Result<Destination>(*peer) : peer.error();
    }
    const auto address = net::Multiaddr::parse(text);
    if (!address) return address.error();
    return address->peer() == host.id() ? Destination(host.id()) : Destination(*address);
  }
  if (callee.peer.empty()) return fail(ErrorCode::invalid_argument, "the callee has no peer id");

  // Hints often come from a stranger's record, so one that is bad is passed over.
  std::vector<net::Multiaddr> hints;
  for (const std::string& text : callee.addresses) {
    if (const auto address = net::Multiaddr::parse(text)) hints.push_back(address->without_peer());
  }
  if (!hints.empty()) {
    host.address_book().add_unverified(callee.peer, net::pack_addresses(hints),
                                       net::Link::loopback);
  }
  return Destination(callee.peer);
}

/// Goes on with `next` once the peer is connected and has said what it speaks, or is ourselves.
template <class T>
void reach(net::Host& host, const Callee& callee,
           const std::shared_ptr<net::Operation<T>>& operation,
           std::function<void(const PeerId&, const std::shared_ptr<net::Operation<T>>&)> next) {
  operation->describe_wait = [] { return "while reaching the peer"; };
  auto on_connected = [weak = std::weak_ptr(operation),
                       next = std::move(next)](const Result<PeerId>& peer) {
    const auto waiting = weak.lock();
    if (!waiting || waiting->is_over()) return;
    waiting->describe_wait = nullptr;
    if (peer) return next(*peer, waiting);
    // Whatever stopped the dial, it was not the handler or the call's own deadline.
    const ErrorCode code = peer.error().code;
    const bool is_ours = code == ErrorCode::cancelled || code == ErrorCode::invalid_argument;
    waiting->finish(Error{is_ours ? code : ErrorCode::unreachable, peer.error().message});
  };
  connect(host, callee, on_connected, net::kPipelineProtocol);
}

Error no_such_handler(const PeerId& peer, const std::string& name) {
  return fail(ErrorCode::unsupported, "{} has no handler '{}'", peer.to_string(), printable(name));
}

Error in_call(const Error& error, const PeerId& peer, const std::string& name) {
  if (error.code == ErrorCode::unsupported) return no_such_handler(peer, name);
  if (error.code != ErrorCode::closed) return error;
  return fail(ErrorCode::handler_failed, "the handler '{}' closed its stream without a reply",
              printable(name));
}

void call_ourselves(Runtime& runtime, OutgoingCall call, const CallOperation& operation) {
  const net::CallHandler* handler = runtime.router().find(call.name, call.kind);
  if (handler == nullptr) return operation->finish(no_such_handler(runtime.host().id(), call.name));
  std::stop_source stop;
  operation->clean_up = [stop]() mutable { stop.request_stop(); };
  (*handler)({runtime.host().id(), std::move(call.request), stop, finisher_of(operation)});
}

void call_on_a_stream(Runtime& runtime, const PeerId& peer,
                      const std::shared_ptr<OutgoingCall>& call, const CallOperation& operation) {
  const auto done = [finish = finisher_of(operation), peer, call](Result<std::string> reply) {
    reply ? finish(std::move(reply)) : finish(in_call(reply.error(), peer, call->name));
  };
  if (call->kind == net::CallKind::unary) {
    const auto unary = std::make_shared<net::UnaryCall>(
        runtime.loop(), runtime.host(), peer, call->name, call->request, kForever,
        [done](const Result<std::string_view>& reply) {
          reply ? done(std::string(*reply)) : done(reply.error());
        });
    operation->clean_up = [unary] {};
    return;
  }
  const auto channel = net::Channel::on(runtime.loop(), runtime.host().open(peer, call->name));
  const auto head = std::make_shared<std::string>(net::big_endian(call->request.size()));
  operation->clean_up = [channel] { channel->close(); };
  // The reply is awaited meanwhile, since a refusal may come before the request is through.
  channel->write({*head, call->request}, [head, call](const Result<>& /*outcome*/) {});
  net::read_message(channel, call->max_reply_bytes, done);
}

void call_on_the_pipeline(Runtime& runtime, const PeerId& peer,
                          const std::shared_ptr<OutgoingCall>& call,
                          const CallOperation& operation) {
  const auto done = [&runtime, peer, call,
                     weak = std::weak_ptr(operation)](Result<std::string> reply) {
    const auto waiting = weak.lock();
    if (!waiting) return;
    const bool has_run = reply || reply.error().code != ErrorCode::unsupported;
    has_run ? waiting->finish(std::move(reply)) : call_on_a_stream(runtime, peer, call, waiting);
  };
  net::PipelineClient& pipeline = runtime.pipeline();
  const auto id =
      pipeline.call(peer, call->kind, call->name, call->request, call->max_reply_bytes, done);
  operation->clean_up = [&pipeline, peer, id] { pipeline.cancel(peer, id); };
}

}  // namespace

void connect(net::Host& host, const Callee& callee, const net::Host::Connected& done,
             std::string_view enough) {
  const auto destination = destination_of(host, callee);
  if (!destination) return done(destination.error());
  if (const auto* peer = std::get_if<PeerId>(&*destination)) {
    const net::PeerInfo* info = host.peer(*peer);
    if (*peer == host.id() || (info != nullptr && info->identified)) return done(*peer);
  }
  std::visit([&](const auto& target) { host.connect(target, done, enough); }, *destination);
}

void place_call(Runtime& runtime, const Callee& callee, OutgoingCall call,
                const CallOperation& operation) {
  const auto shared = std::make_shared<OutgoingCall>(std::move(call));
  const auto send = [&runtime, shared](const PeerId& peer, const CallOperation& waiting) {
    if (peer == runtime.host().id()) return call_ourselves(runtime, std::move(*shared), waiting);
    const bool is_small = shared->request.size() + shared->name.size() <= net::kMaxPipelinedBytes;
    if (!is_small || !runtime.router().is_native(peer)) {
      return call_on_a_stream(runtime, peer, shared, waiting);
    }
    call_on_the_pipeline(runtime, peer, shared, waiting);
  };
  reach<std::string>(runtime.host(), callee, operation, send);
}

void open_channel(Runtime& runtime, const Callee& callee, const std::string& name,
                  const std::shared_ptr<net::Operation<std::shared_ptr<net::Channel>>>& operation) {
  const auto open = [&runtime, name](const PeerId& peer, const auto& waiting) {
    if (peer == runtime.host().id()) {
      return waiting->finish(
          fail(ErrorCode::invalid_argument, "a node cannot open a stream to itself"));
    }
    const auto channel = net::Channel::on(runtime.loop(), runtime.host().open(peer, name));
    waiting->clean_up = [channel] {};
    channel->when_open([finish = finisher_of(waiting), weak = std::weak_ptr(channel), peer,
                        name](const Result<>& opened) {
      opened ? finish(weak.lock()) : finish(in_call(opened.error(), peer, name));
    });
  };
  reach<std::shared_ptr<net::Channel>>(runtime.host(), callee, operation, open);
}

}  // namespace hivekad::node
