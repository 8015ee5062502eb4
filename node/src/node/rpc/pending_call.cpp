#include "node/rpc/pending_call.hpp"

#include <hivekad/text.hpp>

namespace hivekad::node {

Error for_caller(Error error) {
  if (error.code != ErrorCode::refused) error.code = ErrorCode::handler_failed;
  // Stock peers cannot read text that is not UTF-8, and take an empty error for an ending.
  if (!is_utf8(error.message)) error.message = printable(error.message);
  if (error.message.empty()) error.message = "the handler failed, and gave no message";
  return error;
}

PendingCall::~PendingCall() {
  if (call_.answer) answer(Error{ErrorCode::handler_failed, "the handler gave no reply"});
}

void PendingCall::belong_to(net::AbortList& owner) {
  ticket_ = owner.add([weak = weak_from_this()](const Error& why) {
    const auto self = weak.lock();
    if (!self) return;
    self->answer(Error{ErrorCode::refused, why.message});
    self->call_.stop.request_stop();
  });
}

void PendingCall::answer(Result<std::string> reply) {
  // These are dropped here too, since what they hold belongs to the loop.
  node_->loop().run([&] {
    ticket_.reset();
    place.reset();
    if (const auto send = std::exchange(call_.answer, nullptr)) {
      reply ? send(std::move(reply)) : send(for_caller(reply.error()));
    }
  });
}

}  // namespace hivekad::node
