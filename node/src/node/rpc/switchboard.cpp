#include "node/rpc/switchboard.hpp"

namespace hivekad::node {

Switchboard::Switchboard(net::Loop& loop, net::Host& host)
    : pipeline(loop, host),
      loop_(loop),
      host_(host),
      server_(loop, host, std::bind_front(&Switchboard::find, this)) {}

Result<> Switchboard::add(const std::string& name, net::CallKind kind,
                          std::uint64_t max_request_bytes, net::CallHandler handler) {
  const auto on_stream = [this, max_request_bytes, handler](net::Stream stream) {
    accept(std::move(stream), max_request_bytes, handler);
  };
  auto added = kind == net::CallKind::unary
                   ? net::add_unary_handler(
                         host_, name, std::bind_front(&Switchboard::accept_unary, this, handler))
                   : host_.add_handler(name, on_stream);
  if (added) handlers_[name] = {kind, std::move(handler)};
  return added;
}

void Switchboard::remove(const std::string& name) {
  host_.remove_handler(name);
  handlers_.erase(name);
}

const net::CallHandler* Switchboard::find(std::string_view name, net::CallKind kind) const {
  const auto found = handlers_.find(name);
  return found != handlers_.end() && found->second.first == kind ? &found->second.second : nullptr;
}

bool Switchboard::is_native(const PeerId& peer) const {
  const net::PeerInfo* info = host_.peer(peer);
  return info != nullptr && info->supports(net::kPipelineProtocol);
}

void Switchboard::watch_peers(std::function<bool()> check) {
  if (!check()) peer_watchers_.push_back(std::move(check));
}

void Switchboard::on_identified() {
  for (auto& check : std::exchange(peer_watchers_, {})) watch_peers(std::move(check));
}

void Switchboard::accept(net::Stream stream, std::uint64_t max_request_bytes,
                         const net::CallHandler& handler) {
  const auto channel = net::Channel::on(loop_, std::move(stream));
  const auto share = std::make_shared<RequestBudget::Share>();
  const auto admit = [this, share, max_request_bytes,
                      peer = channel->peer()](std::uint64_t size) -> Result<> {
    if (size > max_request_bytes) return net::message_too_long(size, max_request_bytes);
    auto taken = budget_.take(peer, size);
    if (!taken) return taken.error();
    *share = std::move(*taken);
    return {};
  };
  const auto on_request = [this, channel, handler, share](Result<std::string> request) {
    const auto answer = [channel, share,
                         native = is_native(channel->peer())](Result<std::string> reply) {
      if (!reply) {
        return net::send_and_close(channel, native ? net::encode_failure(reply.error()) : "", "");
      }
      std::string head = net::big_endian(reply->size());
      net::send_and_close(channel, std::move(head), std::move(*reply));
    };
    if (!request) return answer(std::move(request));
    std::stop_source stop;
    channel->when_ended([stop]() mutable { stop.request_stop(); });
    handler({channel->peer(), std::move(*request), stop, answer});
  };
  net::read_message_if(channel, admit, on_request);
}

void Switchboard::accept_unary(const net::CallHandler& handler, std::string_view request,
                               const net::UnaryReply& reply) {
  const auto share = budget_.take(reply.caller(), request.size());
  if (!share) return reply.fail(share.error().message);
  std::stop_source stop;
  reply.when_cancelled([stop]() mutable { stop.request_stop(); });
  const auto answer = [reply, share = *share](const Result<std::string>& outcome) {
    outcome ? reply.send(*outcome) : reply.fail(outcome.error().message);
  };
  handler({reply.caller(), std::string(request), stop, answer});
}

}  // namespace hivekad::node
