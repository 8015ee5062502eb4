#include "dhttool/inspect/prober.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <utility>

#include "core/errors.hpp"
#include "dht/routing/distance.hpp"
#include "node/links/book_addresses.hpp"
#include "node/links/stock_exchange.hpp"
#include "node/setup.hpp"

namespace hivekad::tools {
namespace {

/// As many as a stock peer takes in one call.
constexpr std::size_t kBucketsAtOnce = 16;

}  // namespace

Prober::Prober(const NodeOptions& options, Duration timeout)
    : request_timeout_(options.request_timeout),
      deadline_(Clock::now() + timeout),
      loop_(Logger(options.log, options.log_level)) {}

Result<std::unique_ptr<Prober>> Prober::start(const NodeOptions& options, Duration timeout) {
  auto setup = node::prepare(options);
  if (!setup) return setup.error();
  std::unique_ptr<Prober> prober(new Prober(options, timeout));
  prober->seeds_ = setup->seeds;
  net::HostEvents& events = setup->host.events;
  events.on_identified = [&self = *prober](const net::PeerInfo& peer) {
    self.search_->on_identified(peer);
  };
  events.on_disconnected = [&self = *prober](const PeerId& peer, net::Disconnect how) {
    self.search_->on_disconnected(peer, how);
  };
  // Our own nodes name a contact with its addresses. Those that stock peers name have to be found.
  events.find_addresses = [&self = *prober](const PeerId& peer, net::AddressSearch::Found done) {
    const bool is_futile =
        self.host_->address_book().contains(peer) || self.search_->is_asking(peer);
    is_futile ? done({}) : self.search_->find(peer, std::move(done));
  };
  Result<> listening;
  prober->loop_.run([&] {
    prober->host_ = std::make_unique<net::Host>(prober->loop_, setup->identity, setup->host);
    prober->search_ = std::make_unique<net::AddressSearch>(prober->loop_, *prober->host_);
    listening = node::listen(*prober->host_, setup->listen, setup->folder, setup->dht.log);
  });
  if (!listening) return listening.error();
  return prober;
}

Prober::~Prober() {
  loop_.run([this] {
    if (host_) host_->close();
    search_.reset();
    host_.reset();
  });
}

template <class T>
Result<T> Prober::await(Duration timeout, const std::function<Held(Done<T>)>& begin) {
  struct Step {
    std::promise<Result<T>> outcome;
    bool is_over = false;
  };
  const auto step = std::make_shared<Step>();
  auto outcome = step->outcome.get_future();
  const Done<T> done = [step](Result<T> result) {
    if (!std::exchange(step->is_over, true)) step->outcome.set_value(std::move(result));
  };
  const Duration limit = std::min(timeout, time_left());
  if (limit <= Duration::zero()) return Error{ErrorCode::timed_out, "--timeout was over"};
  Held held;
  loop_.run([&] { held = begin(done); });
  outcome.wait_for(limit);
  loop_.run([&] {
    done(fail(ErrorCode::timed_out, "no answer in {:.3g} s", to_seconds(limit)));
    held.reset();
  });
  return outcome.get();
}

Result<net::PeerInfo> Prober::connect_to(const auto& target) {
  return await<net::PeerInfo>(Duration::max(), [&](const auto& done) {
    host_->connect(target, [this, done](const Result<PeerId>& peer) {
      if (!peer) return done(peer.error());
      const net::PeerInfo* info = host_->peer(*peer);
      info != nullptr ? done(*info) : done(Error{ErrorCode::unreachable, "it hung up at once"});
    });
    return nullptr;
  });
}

Result<net::PeerInfo> Prober::connect(const net::Multiaddr& address) {
  return connect_to(address);
}

Result<net::PeerInfo> Prober::connect(const PeerId& peer) {
  return connect_to(peer);
}

std::vector<net::Multiaddr> Prober::addresses_of(const PeerId& peer) {
  std::vector<net::Multiaddr> addresses;
  loop_.run([&] { addresses = host_->address_book().addresses(peer); });
  return addresses;
}

Result<dht::Reply> Prober::ask(const net::PeerInfo& peer, const dht::Request::Body& body) {
  const dht::Request request{{}, body};
  auto reply = await<dht::Reply>(request_timeout_, [&](const auto& done) -> Held {
    if (peer.supports(dht::native::kProtocol)) return ask_natively(peer.id, request, done);
    return std::make_shared<node::StockExchange>(loop_, *host_, peer.id, request, request_timeout_,
                                                 done);
  });
  if (!reply || reply->body.index() == body.index()) return reply;
  return Error{ErrorCode::malformed, "its reply does not fit the request"};
}

Prober::Held Prober::ask_natively(const PeerId& peer, const dht::Request& request,
                                  const Done<dht::Reply>& done) {
  const auto stream = std::make_shared<net::Stream>(host_->open(peer, dht::native::kProtocol));
  const auto on_message = [this, &from = *stream, done](std::string_view message) {
    node::BookAddresses addresses(host_->address_book(), from.link());
    const auto incoming = dht::native::decode_reply(message, addresses);
    if (!incoming) return done(incoming.error());
    if (const auto* answer = std::get_if<dht::native::IncomingReply>(&*incoming))
      done(answer->reply);
  };
  stream->listen({.on_message = on_message,
                  .on_end = [done] { done(Error{ErrorCode::unreachable, "it closed the stream"}); },
                  .on_error = done});
  std::string message;
  dht::native::encode_request(message, 1, request);
  if (const auto written = stream->write_message(message); !written) done(written.error());
  return stream;
}

Result<Sighting> Prober::ping(const net::PeerInfo& peer) {
  Sighting sighting{peer, peer.supports(dht::native::kProtocol), {}, Duration::max()};
  // The quicker of two, since a first request often pays for something else.
  for (int time = 0; time < 2; ++time) {
    const UnixTime sent = unix_now();
    const auto start = Clock::now();
    const auto reply = ask(peer, dht::Ping{});
    if (!reply) return reply.error();
    const Duration round_trip = Clock::now() - start;
    if (round_trip > sighting.round_trip) continue;
    sighting.round_trip = round_trip;
    sighting.node_id = reply->sender.node_id;
    const UnixTime clock = std::get<dht::Pong>(reply->body).clock;
    if (clock != 0) sighting.clock_offset = clock - sent - to_seconds(round_trip) / 2;
  }
  return sighting;
}

Result<std::vector<dht::Contact>> Prober::contacts_of(const Sighting& node) {
  const Id self = node.node_id.value_or(Id());
  std::map<dht::Distance<Id>, dht::Contact> found;
  // An answer has one bucket, then the deeper ones, and only then any shallower.
  bool has_all = false;
  for (std::size_t first = 0; !has_all && first < dht::kBits<Id>; first += kBucketsAtOnce) {
    dht::Find find{dht::Find::Want::contacts, dht::kBucketSize};
    for (std::size_t bucket = first; bucket < first + kBucketsAtOnce; ++bucket) {
      find.queries.push_back({dht::with_bit_flipped(self, bucket)});
    }
    const auto reply = ask(node.info, find);
    if (!reply) return reply.error();
    std::size_t bucket = first;
    for (const auto& answer : std::get<dht::FindReply>(reply->body).answers) {
      has_all = has_all || answer.nearest.size() < dht::kBucketSize;
      for (const dht::Contact& contact : answer.nearest) {
        has_all = has_all || dht::shared_bits(self, contact.id) < bucket;
        found[dht::distance(self, contact.id)] = contact;
      }
      ++bucket;
    }
  }
  std::vector<dht::Contact> contacts;
  contacts.reserve(found.size());
  for (const auto& [distance, contact] : found) contacts.push_back(contact);
  if (node.is_native) return contacts;
  loop_.run([&] {
    for (const dht::Contact& contact : contacts) search_->note_referral(contact.peer, node.info.id);
  });
  return contacts;
}

Result<net::DialReport> Prober::ask_for_dial_back(const PeerId& peer) {
  return await<net::DialReport>(Duration::max(), [&](const auto& done) {
    net::ask_for_dial_back(loop_, *host_, peer, host_->addresses(), done);
    return nullptr;
  });
}

}  // namespace hivekad::tools
