#include "net/host/dial.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <hivekad/errors.hpp>

#include "net/io/tcp.hpp"
#include "net/relay/circuit.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kMaxAddresses = 64;
constexpr std::size_t kMaxAttemptsAtOnce = 32;
constexpr std::size_t kMaxFailuresTold = 4;
/// A search makes dials of its own, so it gets as long as this many handshakes.
constexpr int kSearchTimeouts = 3;

}  // namespace

Dial::Dial(Context& context, const PeerId& peer, Task searching, Done done)
    : context_(context),
      peer_(peer),
      searching_(std::move(searching)),
      done_(std::move(done)),
      stagger_(context.loop),
      search_deadline_(context.loop),
      advance_(context.loop, [this] { advance(); }) {}

void Dial::add(const std::vector<Multiaddr>& addresses) {
  for (const Multiaddr& given : addresses) {
    const Multiaddr place = given.without_peer();
    if (seen_.size() == kMaxAddresses || !seen_.insert(place).second) continue;
    Candidate candidate{place, place.with_peer(peer_)};
    if (place.is_direct()) {
      const auto circuits = std::ranges::find_if(
          candidates_, [](const Candidate& other) { return other.address.is_circuit(); });
      candidates_.insert(circuits, std::move(candidate));
    } else if (can_dial(candidate.address)) {
      candidates_.push_back(std::move(candidate));
    } else if (!place.relay() || !context_.circuits || peer_.empty()) {
      undialable_ = given;
    }
  }
  advance_.schedule();
}

bool Dial::can_dial(const Multiaddr& address) const {
  if (address.is_direct()) return true;
  const auto relay = address.relay();
  // A peer that we relay for names us, but we would need a connection to it to be of use.
  return relay && context_.circuits && address.peer() && relay->peer() != context_.id &&
         relay->peer() != address.peer();
}

void Dial::allow_search() {
  if (search_ == Search::forbidden && context_.events.find_addresses) search_ = Search::allowed;
}

void Dial::start() {
  started_ = true;
  advance_.schedule();
}

void Dial::advance() {
  if (!started_) return;
  while (!candidates_.empty() && !stagger_.pending() && attempts_.size() < kMaxAttemptsAtOnce) {
    const auto attempt = attempts_.emplace(attempts_.end(), context_.loop);
    attempt->candidate = std::move(candidates_.front());
    candidates_.pop_front();
    // Or a dozen useless addresses would keep the right one waiting for seconds.
    const auto gaps = static_cast<Duration::rep>(std::max<std::size_t>(seen_.size(), 3) - 1);
    stagger_.start(2 * context_.limits.dial_stagger / gaps, [this] { advance(); });
    const Multiaddr& address = attempt->candidate.address;
    if (const std::string name = name_in(address); !name.empty()) {
      look_up(attempt, name);
    } else {
      address.is_circuit() ? call_through_relay(attempt) : connect(attempt);
    }
  }
  if (!attempts_.empty() || search_ == Search::running) return;
  if (search_ == Search::allowed) return search();
  std::exchange(done_, nullptr)(summary());
}

void Dial::look_up(AttemptRef attempt, const std::string& name) {
  const auto on_found = [this, attempt](Result<std::vector<Multiaddr>> found) {
    if (!found) return give_up(attempt, found.error());
    // A list of seeds may name this node too.
    std::ranges::stable_partition(*found,
                                  [&](const Multiaddr& one) { return one.peer() != context_.id; });
    for (const Multiaddr& address : *found | std::views::reverse) {
      if (can_dial(address)) {
        candidates_.push_front({attempt->candidate.given, address});
      } else {
        undialable_ = address;
      }
    }
    end(attempt);
  };
  attempt->lookup.emplace(context_.loop, attempt->candidate.address, on_found);
  const Duration limit = context_.limits.handshake_timeout;
  attempt->lookup_deadline.start(limit, [this, attempt, limit, name] {
    give_up(attempt, fail(ErrorCode::timed_out, "cannot look up the name '{}' within {:g} s", name,
                          to_seconds(limit)));
  });
}

void Dial::connect(AttemptRef attempt) {
  const TcpTarget target = attempt->candidate.address.tcp().value();
  const auto origin = attempt->candidate.may_use_listening_port
                          ? context_.addresses.origin_for(target)
                          : std::nullopt;
  auto on_failure = [this, attempt, is_bound = origin.has_value()](const Error& why) {
    if (!is_bound || why.code == ErrorCode::timed_out) return give_up(attempt, why);
    // An old connection may have the same two ports, or the peer may be dialling us just now.
    attempt->candidate.may_use_listening_port = false;
    candidates_.push_front(attempt->candidate);
    end(attempt);
  };
  auto pipe = tcp_connect(context_.loop, target, origin, context_.listeners);
  pipe ? secure(attempt, std::move(*pipe), std::move(on_failure)) : on_failure(pipe.error());
}

void Dial::call_through_relay(AttemptRef attempt) {
  searching_();
  const Multiaddr& address = attempt->candidate.address;
  Stream hop = context_.open_hop(*address.relay());
  secure(attempt,
         dial_circuit(context_.loop, std::move(hop), address.without_peer(), *address.peer()),
         std::bind_front(&Dial::give_up, this, attempt));
}

void Dial::secure(AttemptRef attempt, std::unique_ptr<Pipe> pipe,
                  std::function<void(const Error&)> on_failure) {
  auto on_outcome = [this, attempt,
                     on_failure = std::move(on_failure)](Result<SecuredPipe> secured) {
    if (!secured) return on_failure(secured.error());
    secured->dialled = attempt->candidate.given;
    std::exchange(done_, nullptr)(std::move(secured));
  };
  attempt->handshake.emplace(context_, std::move(pipe), Role::dialler,
                             attempt->candidate.address.peer().value_or(PeerId()),
                             std::move(on_outcome));
}

void Dial::give_up(AttemptRef attempt, const Error& why) {
  Error failure = why.within(attempt->candidate.given.to_string());
  // To a stream's owner, `unsupported` would say that the peer lacks the protocol.
  if (failure.code == ErrorCode::unsupported) failure.code = ErrorCode::unreachable;
  if (failures_.empty() || failures_.back().message != failure.message) {
    failures_.push_back(std::move(failure));
  }
  end(attempt);
}

void Dial::end(AttemptRef attempt) {
  attempts_.erase(attempt);
  stagger_.cancel();
  advance_.schedule();
}

void Dial::search() {
  search_ = Search::running;
  searching_();
  found_ = std::make_shared<Found>([this](const std::vector<Multiaddr>& addresses) {
    search_ = Search::over;
    search_deadline_.cancel();
    found_.reset();
    add(addresses);
  });
  const auto answer = [weak = std::weak_ptr(found_)](const std::vector<Multiaddr>& addresses) {
    if (const auto found = weak.lock()) (*found)(addresses);
  };
  search_deadline_.start(kSearchTimeouts * context_.limits.handshake_timeout,
                         [answer] { answer({}); });
  // The hook may destroy this dial, so only copies are used from here on.
  Context& context = context_;
  const PeerId peer = peer_;
  if (!context.loop.catch_bugs([&] { context.events.find_addresses(peer, answer); })) answer({});
}

Error Dial::summary() const {
  if (failures_.empty() && undialable_.empty()) {
    return fail(ErrorCode::unreachable, "cannot reach {}: no address is known for it",
                peer_.empty() ? "the peer" : peer_.to_string());
  }
  if (failures_.empty()) {
    std::string_view why = "only plain TCP addresses can be dialled";
    if (undialable_.relay()) {
      why = context_.circuits ? "a relay's address must end in the id of the peer behind it"
                              : "relays are turned off";
    }
    return fail(ErrorCode::unreachable, "cannot reach {}: {}",
                undialable_.with_peer(peer_).to_string(), why);
  }
  Error error{failures_.front().code, "cannot reach "};
  for (std::size_t i = 0; i < failures_.size(); ++i) {
    if (failures_[i].code != error.code) error.code = ErrorCode::unreachable;
    if (i < kMaxFailuresTold) error.message += (i > 0 ? "; nor " : "") + failures_[i].message;
  }
  if (failures_.size() > kMaxFailuresTold) {
    error.message += fmt::format("; nor {} more", failures_.size() - kMaxFailuresTold);
  }
  return error;
}

}  // namespace hivekad::net
