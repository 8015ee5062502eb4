#include "net/connection_gater.hpp"

#include <algorithm>
#include <array>

#include "net/host/services.hpp"
#include "net/nat/petals_check.hpp"
#include "net/relay/messages.hpp"
#include "net/search/kad_messages.hpp"
#include "net/wire/identify.hpp"

namespace hivekad::net {

bool ConnectionGater::allows(const PeerId& peer) const {
  return !allowed || allowed->contains(peer) || (member && member->peer_id() == peer);
}

bool ConnectionGater::may_use(const PeerId& peer, std::string_view protocol) const {
  constexpr std::array kForEphemeralPeers = {kIdentifyProtocol, kIdentifyPushProtocol,
                                             kPingProtocol,     kKadProtocol,
                                             kHopProtocol,      kPetalsCheck};
  return allows(peer) || std::ranges::count(kForEphemeralPeers, protocol) != 0;
}

}  // namespace hivekad::net
