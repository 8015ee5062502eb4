#include "net/host/dial.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

#include "net/io/tcp.hpp"
#include "net/relay/circuit.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kMaxAddresses = 64;
constexpr std::size_t kMaxAttemptsAtOnce = 8;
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
    Multiaddr address = given.without_peer();
    if (seen_.size() == kMaxAddresses || !seen_.insert(address).second) continue;
    if (auto target = address.tcp()) {
      const auto circuits =
          std::ranges::find_if(candidates_, [](const Candidate& other) { return !other.target; });
      candidates_.insert(circuits, {std::move(address), std::move(target)});
    } else if (const auto relay = address.relay(); relay && context_.circuits && !peer_.empty()) {
      // A peer that we relay for names us, but we would need a connection to it to be of use.
      if (relay->peer() != context_.id && relay->peer() != peer_)
        candidates_.push_back({std::move(address), {}});
    } else {
      undialable_ = given;
    }
  }
  advance_.schedule();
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
    const Candidate next = std::move(candidates_.front());
    candidates_.pop_front();
    const auto attempt = attempts_.emplace(attempts_.end(), context_.loop);
    attempt->given = next.given;
    stagger_.start(context_.limits.dial_stagger, [this] { advance(); });
    if (next.target) {
      next.target->is_name() ? look_up(attempt, *next.target) : connect(attempt, *next.target);
    } else {
      call_through_relay(attempt);
    }
  }
  if (!attempts_.empty() || search_ == Search::running) return;
  if (search_ == Search::allowed) return search();
  std::exchange(done_, nullptr)(summary());
}

void Dial::look_up(AttemptRef attempt, const TcpTarget& name) {
  attempt->lookup.emplace(context_.loop, name, [this, attempt](const auto& found) {
    if (!found) return give_up(attempt, found.error());
    for (std::size_t i = found->size(); i-- > 0;) {
      candidates_.push_front({attempt->given, (*found)[i]});
    }
    end(attempt);
  });
  const Duration limit = context_.limits.handshake_timeout;
  attempt->lookup_deadline.start(limit, [this, attempt, limit, host = name.host] {
    give_up(attempt, fail(ErrorCode::timed_out, "cannot look up the name '{}' within {:g} s", host,
                          to_seconds(limit)));
  });
}

void Dial::connect(AttemptRef attempt, const TcpTarget& target) {
  auto pipe = tcp_connect(context_.loop, target);
  if (!pipe) return give_up(attempt, pipe.error());
  secure(attempt, std::move(*pipe));
}

void Dial::call_through_relay(AttemptRef attempt) {
  searching_();
  Stream hop = context_.open_hop(*attempt->given.relay());
  secure(attempt, dial_circuit(context_.loop, std::move(hop), attempt->given, peer_));
}

void Dial::secure(AttemptRef attempt, std::unique_ptr<Pipe> pipe) {
  attempt->handshake.emplace(context_, std::move(pipe), Role::dialler, peer_,
                             [this, attempt](Result<SecuredPipe> secured) {
                               if (!secured) return give_up(attempt, secured.error());
                               secured->dialled = attempt->given;
                               std::exchange(done_, nullptr)(std::move(secured));
                             });
}

void Dial::give_up(AttemptRef attempt, const Error& why) {
  Error failure = why.within(attempt->given.to_string());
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
