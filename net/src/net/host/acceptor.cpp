#include "net/host/acceptor.hpp"

#include <utility>

#include <hivekad/errors.hpp>

#include "net/io/resolver.hpp"

namespace hivekad::net {
namespace {

/// So that silent connections cannot keep honest peers out for a whole handshake_timeout.
constexpr auto kStalledAfter = std::chrono::seconds(1);
constexpr auto kWarningGap = std::chrono::seconds(10);

Result<TcpTarget> local_target(const Multiaddr& address) {
  const auto target = address.tcp();
  if (!target) return fail(ErrorCode::unsupported, "only plain TCP addresses are supported");
  if (!target->is_name()) return *target;
  const auto found = resolve(*target);
  if (!found) return Error{ErrorCode::invalid_argument, found.error().message};
  return found->front();
}

}  // namespace

Result<Multiaddr> Acceptor::listen(const Multiaddr& address) {
  if (context_.closed) return host_closed();
  const std::string context = "cannot listen on " + address.to_string();
  const auto target = local_target(address);
  if (!target) return target.error().within(context);
  auto listener = TcpListener::open(context_.loop, *target, [this](auto pipe) {
    if (pipe) return accept(std::move(*pipe));
    warn(pipe.error());
    connections_.evict_one();
  });
  if (!listener) return listener.error().within(context);
  return context_.listeners.emplace_back(std::move(*listener))->address();
}

void Acceptor::accept(std::unique_ptr<Pipe> pipe) {
  if (const std::size_t limit = context_.limits.max_handshakes; handshakes_.size() >= limit) {
    if (handshakes_.empty() || handshakes_.front()->age() < kStalledAfter) {
      return warn(fail(ErrorCode::refused, "{} handshakes at once are over max_handshakes, {}",
                       handshakes_.size() + 1, limit));
    }
    handshakes_.pop_front();
  }
  const auto place = handshakes_.emplace(handshakes_.end());
  auto done = [this, place, from = pipe->remote_address()](Result<SecuredPipe> secured) {
    handshakes_.erase(place);
    if (!secured && secured.error().code == ErrorCode::refused) {
      return warn(secured.error().within(from.to_string()));
    }
    if (!secured) {
      return context_.log(LogLevel::debug, "dropped a connection from {}: {}", from.to_string(),
                          secured.error().message);
    }
    if (const auto added = dialler_.adopt(std::move(*secured)); !added) warn(added.error());
  };
  place->emplace(context_, std::move(pipe), Role::listener, PeerId(), std::move(done));
}

void Acceptor::close() {
  context_.listeners.clear();
  handshakes_.clear();
}

void Acceptor::warn(const Error& refusal) {
  const auto now = Clock::now();
  const bool quiet = now < quiet_until_;
  if (!quiet) quiet_until_ = now + kWarningGap;
  context_.log(quiet ? LogLevel::debug : LogLevel::warning, "cannot accept a connection: {}",
               refusal.message);
}

}  // namespace hivekad::net
