#include "net/nat/petals_check.hpp"

#include <memory>
#include <string>

#include "net/rpc/unary.hpp"
#include "net/wire/fields.hpp"

namespace hivekad::net {
namespace {

// The messages are those of hivemind's ping, with a peer id in place of the node id.
enum CheckField : std::uint32_t { kCheckedId = 1, kCheckedPeer = 2, kAvailable = 5 };

/// The dial-back's own deadline is the one that counts.
constexpr Duration kCallTimeout = std::chrono::minutes(1);

std::string answer(bool is_available) {
  return is_available ? number_field(kAvailable, 1) : "";
}

/// Puts the same question to the peer itself.
DialBacks::Question ask_itself(Loop& loop, const PeerId& peer) {
  return [&loop, peer](Host& probe_host, const DialBacks::Done& done) {
    const auto on_reply = [done, address = probe_host.peer(peer)->remote_address](
                              const Result<std::string_view>& reply) {
      if (reply && Fields(*reply).number(kAvailable).value_or(0) != 0) return done(address);
      done(Error{ErrorCode::unreachable, "the peer did not confirm"});
    };
    const std::string request = bytes_field(kCheckedPeer, bytes_field(kCheckedId, peer.bytes()));
    return std::make_shared<UnaryCall>(loop, probe_host, peer, kPetalsCheck, request, kCallTimeout,
                                       on_reply);
  };
}

}  // namespace

Result<> serve_petals_check(Loop& loop, Host& host, Router& router, DialBacks& dial_backs) {
  const auto check = [&loop, &host, &dial_backs](const PeerId& peer, const IncomingCall& call) {
    const auto done = [respond = call.answer](const Result<Multiaddr>& reached) {
      // Askers count a "no" against the peer, and skip an error.
      if (!reached && reached.error().code == ErrorCode::refused) return respond(reached.error());
      respond(answer(static_cast<bool>(reached)));
    };
    dial_backs.check(call.caller, peer, host.address_book().addresses(peer), done,
                     ask_itself(loop, peer));
  };
  const auto on_call = [&host, check](const IncomingCall& call) {
    const auto peer =
        PeerId::from_bytes(Fields(call.request).message(kCheckedPeer).bytes(kCheckedId));
    if (!peer) return call.answer(Error{ErrorCode::handler_failed, "the request names no peer"});
    if (*peer == host.id()) return call.answer(answer(true));
    const PeerInfo* connected = host.peer(*peer);
    if (connected == nullptr || connected->identified) return check(*peer, call);
    // Its addresses are on their way.
    host.connect(*peer, [check, call](const Result<PeerId>& identified) {
      identified ? check(*identified, call) : call.answer(identified.error());
    });
  };
  return router.add_default(std::string(kPetalsCheck), on_call);
}

}  // namespace hivekad::net
