#include "net/host/handshake.hpp"

#include <utility>

#include "core/errors.hpp"

namespace hivekad::net {

Handshake::Handshake(Context& context, std::unique_ptr<Pipe> pipe, Role role,
                     const PeerId& expected, Done done)
    : context_(context),
      pipe_(std::move(pipe)),
      expected_(expected),
      done_(std::move(done)),
      upgrade_(role, context.noise, output_),
      deadline_(context.loop) {
  pipe_->set_reader(*this);
  pipe_->write(std::exchange(output_, {}));
  deadline_.start(context.limits.handshake_timeout, [this] { time_out(); });
}

void Handshake::on_data(std::span<char> data) {
  heard_ = true;
  auto secured = upgrade_.read(data, output_);
  // Whatever the peer got wrong, to our caller it is a peer that cannot be reached.
  if (!secured) return finish(Error{ErrorCode::unreachable, secured.error().message});
  if (auto right = *secured ? check((*secured)->peer) : Result<>(); !right) {
    return finish(right.error());
  }
  pipe_->write(std::exchange(output_, {}));
  if (*secured) finish(SecuredPipe{std::move(pipe_), std::move(**secured), {}});
}

Result<> Handshake::check(const PeerId& peer) const {
  if (!expected_.empty() && peer != expected_) {
    return fail(ErrorCode::unreachable, "expected peer {}, but {} answered", expected_.to_string(),
                peer.to_string());
  }
  if (peer == context_.id) {
    return fail(ErrorCode::invalid_argument, "that is this node itself, or one with the same key");
  }
  return {};
}

void Handshake::on_closed(const Error& why) {
  if (!pipe_->established()) return finish(why);
  finish(why.within(heard_ ? "the handshake broke off"
                           : "the connection was accepted and dropped without a word"));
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
