#include "net/nat/dial_back.hpp"

#include <utility>

namespace hivekad::net {
namespace {

constexpr std::size_t kMaxAddresses = 8;

}  // namespace

DialBacks::Check::Check(Loop& loop, const ConnectionGater& gater, Done callback)
    : probe_host(loop, PrivateKey::generate(), {.circuits = false, .gater = gater}),
      deadline(loop),
      done(std::move(callback)) {}

void DialBacks::check(const PeerId& asker, const PeerId& peer, std::vector<Multiaddr> addresses,
                      Done done, Question question) {
  std::erase_if(addresses, [](const Multiaddr& address) { return !address.tcp(); });
  if (addresses.empty()) return done(Error{ErrorCode::unreachable, "no direct address is known"});
  if (!admit(asker, peer))
    return done(Error{ErrorCode::refused, "too many dial-backs this minute"});
  if (addresses.size() > kMaxAddresses) addresses.resize(kMaxAddresses);

  const auto check = checks_.emplace(checks_.end(), loop_, gater_, std::move(done));
  const Done finish = check->lifetime.guard([this, check](Result<Multiaddr> outcome) {
    const Done callback = std::move(check->done);
    checks_.erase(check);
    // Our own lack of descriptors says nothing about the peer.
    if (!outcome && outcome.error().code == ErrorCode::local_failure) {
      return callback(Error{ErrorCode::refused, outcome.error().message});
    }
    callback(std::move(outcome));
  });
  check->deadline.start(limits_.timeout,
                        [finish] { finish(Error{ErrorCode::timed_out, "no answer in time"}); });
  check->probe_host.address_book().set_own(peer, addresses, Link::loopback);
  auto on_connected = [check, finish,
                       question = std::move(question)](const Result<PeerId>& reached) {
    if (!reached) return finish(reached.error());
    if (!question) return finish(check->probe_host.peer(*reached)->remote_address);
    check->question = question(check->probe_host, finish);
  };
  check->probe_host.connect(peer, check->lifetime.guard(std::move(on_connected)));
}

bool DialBacks::admit(const PeerId& asker, const PeerId& peer) {
  if (const auto now = Clock::now(); now >= minute_ends_) {
    minute_ends_ = now + std::chrono::minutes(1);
    count_ = 0;
    counts_.clear();
  }
  const auto is_spent = [this](const PeerId& one) {
    const auto found = counts_.find(one);
    return found != counts_.end() && found->second >= limits_.per_peer;
  };
  if (count_ >= limits_.in_all || is_spent(asker) || is_spent(peer)) return false;
  ++count_;
  ++counts_[asker];
  if (peer != asker) ++counts_[peer];
  return true;
}

}  // namespace hivekad::net
