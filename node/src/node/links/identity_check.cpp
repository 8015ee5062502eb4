#include "node/links/identity_check.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <hivekad/errors.hpp>

namespace hivekad::node {
namespace {

/// Our addresses from an earlier run may lead nowhere, and must not hold up the join for long.
constexpr Duration kLongestSearch = std::chrono::milliseconds(1500);

}  // namespace

IdentityCheck::IdentityCheck(net::Loop& loop, const net::Host& ours, const net::Multiaddr& seed,
                             const net::HostOptions& options, std::function<void(Result<>)> done)
    : ours_(ours),
      done_(std::move(done)),
      probe_host_(loop, PrivateKey::generate(), options),
      search_(loop, probe_host_),
      end_(loop) {
  probe_host_.connect(seed, std::bind_front(&IdentityCheck::on_seed, this));
}

IdentityCheck::~IdentityCheck() {
  is_over_ = true;
  probe_host_.close();
}

void IdentityCheck::on_seed(const Result<PeerId>& seed) {
  if (is_over_) return;
  if (!seed) return finish(seed.error());
  if (*seed == ours_.id()) return judge();
  end_.start(kLongestSearch, [this] { finish({}); });
  search_.note_referral(ours_.id(), *seed);
  search_.find(ours_.id(), std::bind_front(&IdentityCheck::on_addresses, this));
}

void IdentityCheck::on_addresses(const std::vector<net::Multiaddr>& addresses) {
  if (is_over_) return;
  std::vector<net::Multiaddr> others = addresses;
  std::erase_if(others, [&](const net::Multiaddr& address) {
    return std::ranges::count(ours_.addresses(), address) != 0;
  });
  probe_host_.address_book().forget(ours_.id());
  probe_host_.address_book().set_own(ours_.id(), others, net::Link::loopback);
  probe_host_.connect(ours_.id(),
                      [this](const Result<PeerId>& peer) { peer ? judge() : finish({}); });
}

/// Somebody with our identity has answered. It is we ourselves if we see the other end of that.
void IdentityCheck::judge() {
  const net::PeerInfo* twin = probe_host_.peer(ours_.id());
  if (twin == nullptr || ours_.peer(probe_host_.id()) != nullptr) return finish({});
  finish(fail(ErrorCode::local_failure,
              "the identity {} is in use by another node, at {}; stop that one, or give this one "
              "a key file of its own",
              ours_.id().to_string(), twin->remote_address.to_string()));
}

void IdentityCheck::finish(Result<> outcome) {
  if (std::exchange(is_over_, true)) return;
  // From a timer, so that nothing of ours is on the stack when the owner destroys this.
  end_.start({}, [done = std::move(done_), outcome = std::move(outcome)] { done(outcome); });
}

}  // namespace hivekad::node
