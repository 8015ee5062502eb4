#include "net/nat/petals_check.hpp"

#include <memory>
#include <string>

#include "net/calls/unary.hpp"
#include "net/wire/fields.hpp"

namespace hivekad::net {
namespace {

// The messages are those of hivemind's ping, with a peer id in place of the node id.
enum Field : std::uint32_t { kId = 1, kPeer = 2, kAvailable = 5 };

/// The dial-back's own deadline is the one that counts.
constexpr Duration kCallTimeout = std::chrono::minutes(1);

void answer(const UnaryReply& reply, bool is_available) {
  reply.send(is_available ? number_field(kAvailable, 1) : "");
}

/// Puts the same question to the peer itself.
DialBacks::Question ask_itself(Loop& loop, const PeerId& peer) {
  return [&loop, peer](Host& prober, const DialBacks::Done& done) {
    const auto on_reply =
        [done, address = prober.peer(peer)->remote_address](const Result<std::string_view>& reply) {
          if (reply && Fields(*reply).number(kAvailable).value_or(0) != 0) return done(address);
          done(Error{ErrorCode::unreachable, "the peer did not confirm"});
        };
    const std::string request = bytes_field(kPeer, bytes_field(kId, peer.bytes()));
    return std::make_shared<UnaryCall>(loop, prober, peer, kPetalsCheck, request, kCallTimeout,
                                       on_reply);
  };
}

}  // namespace

Result<> serve_petals_check(Loop& loop, Host& host, DialBacks& dial_backs) {
  const auto check = [&loop, &host, &dial_backs](const PeerId& peer, const UnaryReply& reply) {
    const auto done = [reply](const Result<Multiaddr>& reached) {
      // Askers count a "no" against the peer, and skip an error.
      if (!reached && reached.error().code == ErrorCode::refused)
        return reply.fail(reached.error().message);
      answer(reply, static_cast<bool>(reached));
    };
    dial_backs.check(reply.caller(), peer, host.address_book().addresses(peer), done,
                     ask_itself(loop, peer));
  };
  const auto on_call = [&host, check](std::string_view request, const UnaryReply& reply) {
    const auto peer = PeerId::from_bytes(Fields(request).message(kPeer).bytes(kId));
    if (!peer) return reply.fail("the request names no peer");
    if (*peer == host.id()) return answer(reply, true);
    const PeerInfo* connected = host.peer(*peer);
    if (connected == nullptr || connected->identified) return check(*peer, reply);
    // Its addresses are on their way.
    host.connect(*peer, [check, reply](const Result<PeerId>& identified) {
      identified ? check(*identified, reply) : reply.fail(identified.error().message);
    });
  };
  return add_unary_handler(host, std::string(kPetalsCheck), on_call);
}

}  // namespace hivekad::net
