#include "net/rpc/router.hpp"

#include "net/rpc/pipeline.hpp"

namespace hivekad::net {

Router::Router(Loop& loop, Host& host) : loop_(loop), host_(host) {
  const auto serve = [this](Stream stream) {
    serve_pipeline(loop_, host_, *this, std::move(stream));
  };
  host.add_handler(std::string(kPipelineProtocol), serve).value();
}

Result<> Router::add(const std::string& name, CallKind kind, CallHandler handler,
                     std::uint64_t max_request_bytes) {
  withdraw_default(name);
  auto added =
      kind == CallKind::unary
          ? add_unary_handler(host_, name, std::bind_front(&Router::accept_unary, this, handler))
          : add_stream(name, std::bind_front(&Router::accept, this, handler, max_request_bytes));
  if (added) handlers_[name] = {kind, std::move(handler)};
  return added;
}

Result<> Router::add_stream(const std::string& name, StreamHandler handler) {
  withdraw_default(name);
  return host_.add_handler(name, [this, handler = std::move(handler)](Stream stream) {
    handler(Channel::on(loop_, std::move(stream)));
  });
}

Result<> Router::add_default(const std::string& name, CallHandler handler) {
  auto added = add(name, CallKind::unary, handler);
  if (added) defaults_[name] = {std::move(handler)};
  return added;
}

void Router::remove(const std::string& name) {
  host_.remove_handler(name);
  handlers_.erase(name);
  const auto found = defaults_.find(name);
  if (found != defaults_.end()) add_default(name, found->second.handler).value();
}

void Router::withdraw_default(const std::string& name) {
  const auto found = defaults_.find(name);
  if (found == defaults_.end() || !std::exchange(found->second.is_serving, false)) return;
  host_.remove_handler(name);
  handlers_.erase(name);
}

const CallHandler* Router::find(std::string_view name, CallKind kind) const {
  const auto found = handlers_.find(name);
  return found != handlers_.end() && found->second.first == kind ? &found->second.second : nullptr;
}

bool Router::is_native(const PeerId& peer) const {
  const PeerInfo* info = host_.peer(peer);
  return info != nullptr && info->supports(kPipelineProtocol);
}

void Router::accept(const CallHandler& handler, std::uint64_t max_request_bytes,
                    const std::shared_ptr<Channel>& channel) {
  const auto share = std::make_shared<Quota::Share>();
  const auto admit = [this, share, max_request_bytes,
                      peer = channel->peer()](std::uint64_t size) -> Result<> {
    if (size > max_request_bytes) return message_too_long(size, max_request_bytes);
    auto taken = request_bytes_.take(peer, size);
    if (!taken) return taken.error();
    *share = std::move(*taken);
    return {};
  };
  const auto on_request = [this, channel, handler, share](Result<std::string> request) {
    const auto answer = [channel, share,
                         native = is_native(channel->peer())](Result<std::string> reply) {
      if (!reply) {
        return send_and_close(channel, native ? encode_failure(reply.error()) : "", "");
      }
      std::string head = big_endian(reply->size());
      send_and_close(channel, std::move(head), std::move(*reply));
    };
    if (!request) return answer(std::move(request));
    std::stop_source stop;
    channel->when_ended([stop]() mutable { stop.request_stop(); });
    handler({channel->peer(), std::move(*request), stop, answer});
  };
  read_message_if(channel, admit, on_request);
}

void Router::accept_unary(const CallHandler& handler, std::string_view request,
                          const UnaryReply& reply) {
  const auto share = request_bytes_.take(reply.caller(), request.size());
  if (!share) return reply.fail(share.error().message);
  std::stop_source stop;
  reply.when_cancelled([stop]() mutable { stop.request_stop(); });
  const auto answer = [reply, share = *share](const Result<std::string>& outcome) {
    outcome ? reply.send(*outcome) : reply.fail(outcome.error().message);
  };
  handler({reply.caller(), std::string(request), stop, answer});
}

}  // namespace hivekad::net
