#include <map>
#include <utility>

#include <hivekad/inspector.hpp>
#include <hivekad/text.hpp>

#include "dht/wire/native.hpp"
#include "net/nat/autonat.hpp"
#include "node/api/calls.hpp"
#include "node/rpc/outgoing.hpp"
#include "routing/distance.hpp"

namespace hivekad {
namespace {

using node::Call;
using node::Runtime;

template <class T>
using Waiting = std::shared_ptr<net::Operation<T>>;

/// As many keys as a stock peer takes in one call.
constexpr std::size_t kBucketsAtOnce = 16;

/// Sends one request, with the node's request timeout. A failure ends the whole operation.
template <class T>
void ask(Runtime& runtime, const PeerId& peer, dht::Request::Body body, const Waiting<T>& waiting,
         std::function<void(const dht::Reply&)> next) {
  const auto on_outcome = [waiting, kind = body.index(), next](const Result<dht::Reply>& reply) {
    if (!reply) return waiting->finish(reply.error());
    if (reply->body.index() == kind) return next(*reply);
    waiting->finish(Error{ErrorCode::malformed, "its reply does not fit the request"});
  };
  const auto request = net::Operation<dht::Reply>::begin(
      runtime.loop(), runtime.dht().request_timeout(), {}, nullptr, on_outcome);
  request->describe_wait = [] { return "with no answer"; };
  request->clean_up = runtime.network().ask(peer, std::move(body), net::finisher_of(request));
  waiting->clean_up = [request] { request->abandon(); };
}

Call<Result<PeerIdentity>> identifying(const Callee& callee, const CallOptions& options) {
  const auto start = [callee](Runtime& runtime, const Waiting<PeerIdentity>& waiting) {
    waiting->describe_wait = [] { return "with no answer"; };
    node::connect(runtime.host(), callee,
                  [&host = runtime.host(), finish = finisher_of(waiting)](Result<PeerId> peer) {
                    if (!peer) return finish(peer.error());
                    const net::PeerInfo* info = host.peer(*peer);
                    if (info == nullptr)
                      return finish(Error{ErrorCode::unreachable, "it hung up at once"});
                    PeerIdentity identity{
                        .peer_id = *peer,
                        .software = printable(info->identity.agent, node::kMaxSoftwareBytes),
                        .observed_address = info->identity.observed_address.to_string(),
                        .is_native = info->supports(dht::native::kProtocol),
                        .is_local = info->link == net::Link::loopback,
                        .path = node::path_to(*info)};
                    for (const net::Multiaddr& address : info->identity.listen_addresses) {
                      identity.addresses.push_back(address.with_peer(*peer).to_string());
                    }
                    finish(std::move(identity));
                  });
  };
  return node::operation<PeerIdentity>(options.timeout, options.stop, start);
}

void send_ping(Runtime& runtime, const PeerId& peer, const std::optional<PingReply>& first,
               const Waiting<PingReply>& waiting) {
  const auto on_pong = [=, &runtime, sent = unix_now(),
                        start = net::Clock::now()](const dht::Reply& reply) {
    PingReply result{reply.sender.node_id, net::Clock::now() - start};
    const UnixTime clock = std::get<dht::Pong>(reply.body).clock;
    if (clock != 0) result.clock_offset = clock - sent - to_seconds(result.round_trip) / 2;
    if (!first) return send_ping(runtime, peer, result, waiting);
    waiting->finish(first->round_trip < result.round_trip ? *first : result);
  };
  ask(runtime, peer, dht::Ping{}, waiting, on_pong);
}

Call<Result<PingReply>> pinging(const PeerId& peer, const CallOptions& options) {
  return node::operation<PingReply>(
      options.timeout, options.stop,
      [peer](Runtime& runtime, const auto& waiting) { send_ping(runtime, peer, {}, waiting); });
}

using Contacts = std::map<dht::Distance<Id>, Peer>;

/// Asks for the peer's buckets from `first` on. The answer for a bucket has that bucket, then the
/// deeper ones, and only then any shallower, which is how the last one shows.
void read_buckets(Runtime& runtime, const dht::Contact& owner, std::size_t first, Contacts found,
                  const Waiting<std::vector<Peer>>& waiting) {
  dht::Find find{dht::Find::Want::contacts, dht::kBucketSize};
  for (std::size_t bucket = first; bucket < first + kBucketsAtOnce; ++bucket) {
    find.keys.push_back({dht::with_bit_flipped(owner.id, bucket)});
  }
  auto on_reply = [=, &runtime, found = std::move(found)](const dht::Reply& reply) mutable {
    bool has_all = first + kBucketsAtOnce >= dht::kBits<Id>;
    std::size_t bucket = first;
    for (const auto& answer : std::get<dht::FindReply>(reply.body).answers) {
      has_all = has_all || answer.nearest.size() < dht::kBucketSize;
      for (const dht::Contact& contact : answer.nearest) {
        has_all = has_all || dht::shared_bits(owner.id, contact.id) < bucket;
        found[dht::distance(owner.id, contact.id)] = runtime.describe(contact);
      }
      ++bucket;
    }
    if (!has_all) return read_buckets(runtime, owner, first + kBucketsAtOnce, found, waiting);
    std::vector<Peer> peers;
    peers.reserve(found.size());
    for (auto& [distance, peer] : found) peers.push_back(std::move(peer));
    waiting->finish(std::move(peers));
  };
  ask(runtime, owner.peer, std::move(find), waiting, std::move(on_reply));
}

Call<Result<std::vector<Peer>>> listing(const dht::Contact& owner, const CallOptions& options) {
  return node::operation<std::vector<Peer>>(options.timeout, options.stop,
                                            [owner](Runtime& runtime, const auto& waiting) {
                                              read_buckets(runtime, owner, 0, {}, waiting);
                                            });
}

Call<Result<DialBack>> dialling_back(const PeerId& peer, const CallOptions& options) {
  const auto start = [peer](Runtime& runtime, const Waiting<DialBack>& waiting) {
    const auto on_report = [finish = finisher_of(waiting)](const net::DialReport& report) {
      using Theirs = net::DialReport::Outcome;
      using Ours = DialBack::Outcome;
      const Ours unreached = report.outcome == Theirs::failed ? Ours::failed : Ours::untried;
      finish(DialBack{report.outcome == Theirs::reached ? Ours::reached : unreached,
                      report.address.to_string()});
    };
    net::Host& host = runtime.host();
    net::ask_for_dial_back(runtime.loop(), host, peer, host.addresses(), on_report);
  };
  return node::operation<DialBack>(options.timeout, options.stop, start);
}

}  // namespace

Inspector::Inspector(Node& node) : node_(node::NodeImpl::of(node)) {}

Result<PeerIdentity> Inspector::identify(const Callee& callee, const CallOptions& options) {
  return node_->wait_for(identifying(callee, options));
}

Result<PingReply> Inspector::ping(const PeerId& peer, const CallOptions& options) {
  return node_->wait_for(pinging(peer, options));
}

Result<std::vector<Peer>> Inspector::contacts_of(const PeerId& peer, const Id& node_id,
                                                 const CallOptions& options) {
  return node_->wait_for(listing({node_id, peer}, options));
}

Result<DialBack> Inspector::dial_back(const PeerId& peer, const CallOptions& options) {
  return node_->wait_for(dialling_back(peer, options));
}

void Inspector::async_identify(const Callee& callee, const CallOptions& options,
                               Callback<Result<PeerIdentity>> done) {
  node_->launch(identifying(callee, options), std::move(done));
}

void Inspector::async_ping(const PeerId& peer, const CallOptions& options,
                           Callback<Result<PingReply>> done) {
  node_->launch(pinging(peer, options), std::move(done));
}

void Inspector::async_contacts_of(const PeerId& peer, const Id& node_id, const CallOptions& options,
                                  Callback<Result<std::vector<Peer>>> done) {
  node_->launch(listing({node_id, peer}, options), std::move(done));
}

void Inspector::async_dial_back(const PeerId& peer, const CallOptions& options,
                                Callback<Result<DialBack>> done) {
  node_->launch(dialling_back(peer, options), std::move(done));
}

std::vector<std::string> Inspector::addresses_of(const PeerId& peer) const {
  std::vector<std::string> addresses;
  node_->run([&](Runtime* runtime) {
    if (runtime != nullptr) addresses = runtime->describe({{}, peer}).addresses;
  });
  return addresses;
}

}  // namespace hivekad
