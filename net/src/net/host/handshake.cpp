#include "net/host/handshake.hpp"

#include <utility>

#include <hivekad/errors.hpp>

#include "net/host/private_pipe.hpp"

namespace hivekad::net {

Handshake::Handshake(Context& context, std::unique_ptr<Pipe> pipe, Role role,
                     const PeerId& expected, Done done)
    : context_(context),
      pipe_(std::move(pipe)),
      expected_(expected),
      done_(std::move(done)),
      upgrade_(role, context.noise, output_),
      deadline_(context.loop) {
  if (const auto& key = context.gater.swarm_key) pipe_ = make_private(std::move(pipe_), *key);
  pipe_->set_reader(*this);
  pipe_->write(std::exchange(output_, {}));
  deadline_.start(context.limits.handshake_timeout, [this] { time_out(); });
}

void Handshake::on_data(std::span<char> data) {
  heard_ = true;
  auto secured = upgrade_.read(data, output_);
  if (!secured && !upgrade_.is_greeted()) {
    // What a wrong key decrypts to is made of our key stream, so it is not quoted.
    return finish(not_greeted(context_.gater.swarm_key
                                  ? "the peer does not speak libp2p under our swarm key"
                                  : secured.error().message));
  }
  // Whatever the peer got wrong, to our caller it is a peer that cannot be reached.
  if (!secured) return finish(Error{ErrorCode::unreachable, secured.error().message});
  if (auto right = *secured ? check(**secured) : Result<>(); !right) {
    return finish(right.error());
  }
  pipe_->write(std::exchange(output_, {}));
  if (*secured) finish(SecuredPipe{std::move(pipe_), std::move(**secured), {}});
}

Result<> Handshake::check(const Secured& secured) const {
  const PeerId& peer = secured.peer;
  if (!expected_.empty() && peer != expected_) {
    return fail(ErrorCode::unreachable, "expected peer {}, but {} answered", expected_.to_string(),
                peer.to_string());
  }
  if (peer == context_.id) {
    return fail(ErrorCode::invalid_argument, "that is this node itself, or one with the same key");
  }
  const ConnectionGater& gater = context_.gater;
  if (gater.allows(peer)) return {};
  if (secured.role == Role::dialler) return not_allowed(peer);
  if (gater.allows(secured.sponsor)) return {};
  return Error{ErrorCode::refused,
               not_allowed(secured.sponsor.empty() ? peer : secured.sponsor).message};
}

/// A wrong or missing key looks the same as another service, so the cause can only be suggested.
Error Handshake::not_greeted(std::string_view what) const {
  return fail(ErrorCode::unreachable, "{} (the swarm may be private, {})", what,
              context_.gater.swarm_key ? "with another swarm key, or have no key at all"
                                       : "and need a swarm key");
}

void Handshake::on_closed(const Error& why) {
  if (!pipe_->established()) return finish(why);
  if (why.code == ErrorCode::malformed) return finish(Error{ErrorCode::unreachable, why.message});
  if (heard_) return finish(why.within("the handshake broke off"));
  finish(not_greeted("the connection was accepted and dropped without a word: " + why.message));
}

void Handshake::time_out() {
  std::string_view what = "the handshake did not finish";
  if (!heard_) what = "the connection was accepted, but the peer said nothing";
  if (!pipe_->established()) what = "the connection was neither accepted nor refused";
  finish(fail(ErrorCode::timed_out, "{} within {:g} s", what,
              to_seconds(context_.limits.handshake_timeout)));
}

void Handshake::finish(Result<SecuredPipe> result) {
  std::exchange(done_, nullptr)(std::move(result));
}

}  // namespace hivekad::net
