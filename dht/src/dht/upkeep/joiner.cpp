#include "dht/upkeep/joiner.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/search/explore.hpp"
#include "dht/upkeep/clock_check.hpp"

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstRetry = 200ms;
constexpr Duration kLongestRetryWhileAlone = 5s;

}  // namespace

Joiner::Joiner(Queries& queries, std::function<void()> on_explored)
    : queries_(queries), context_(queries.context), on_explored_(std::move(on_explored)) {
  for (std::size_t i = 0; i < context_.config.seeds.size(); ++i) {
    seeds_.emplace_back(context_);
  }
}

void Joiner::start(const std::vector<PeerId>& old_peers) {
  queries_.hold();
  for (std::size_t index = 0; index < seeds_.size(); ++index) try_seed(index);
  for (const PeerId& peer : old_peers) {
    queries_.contacts.remember(peer);
    ++old_peers_trying_;
    const auto on_pong = [this, peer](const Result<Reply>& reply) {
      // One way in is enough.
      if (!reply || std::exchange(has_old_peer_, true)) return on_old_peer_tried();
      enter_through(peer, [this](const Result<>& /*outcome*/) { on_old_peer_tried(); });
    };
    queries_.requests.send(peer, Ping{}, {on_pong});
  }
  conclude();
}

void Joiner::on_old_peer_tried() {
  --old_peers_trying_;
  conclude();
}

void Joiner::join(Duration timeout, Handler done) {
  const auto waiter = waiters_.emplace(waiters_.end(), context_.schedule);
  waiter->done = std::move(done);
  waiter->deadline.set(timeout, [this, waiter, timeout] {
    const Handler done = std::move(waiter->done);
    waiters_.erase(waiter);
    done(fail(ErrorCode::timed_out, "timed out after {:.6g} s: {}", to_seconds(timeout),
              failure().message));
  });
  if (!has_entered_ || !is_healthy()) {
    for (std::size_t index = 0; index < seeds_.size(); ++index) try_seed(index);
  }
  conclude();
}

void Joiner::on_left(const PeerId& peer) {
  const bool alone = queries_.contacts.table().size() == 0;
  for (std::size_t index = 0; index < seeds_.size(); ++index) {
    Seed& seed = seeds_[index];
    if (seed.is_trying || (seed.peer != peer && !alone)) continue;
    seed.next_try.set(context_.jittered(kFirstRetry), [this, index] { try_seed(index); });
  }
}

void Joiner::stop(const Error& error) {
  is_stopped_ = true;
  for (Waiter& waiter : std::exchange(waiters_, {})) waiter.done(error);
}

bool Joiner::is_healthy() const {
  return queries_.contacts.table().size() > 0 || !has_seeds();
}

void Joiner::try_seed(std::size_t index) {
  Seed& seed = seeds_[index];
  if (is_stopped_ || seed.is_ourselves || std::exchange(seed.is_trying, true)) return;
  seed.next_try.cancel();
  context_.environment.dial_seed(index, [this, index](Result<PeerId> peer) {
    if (!peer) return on_seed_outcome(index, peer.error());
    seeds_[index].peer = *peer;
    seeds_[index].is_ourselves = *peer == context_.self.peer;
    if (seeds_[index].is_ourselves || is_stopped_) return on_seed_outcome(index, {});
    enter_through(*peer, [this, index](const Result<>& outcome) {
      if (outcome) return on_seed_outcome(index, outcome);
      on_seed_outcome(index, outcome.error().within(context_.config.seeds[index]));
    });
  });
}

void Joiner::on_seed_outcome(std::size_t index, const Result<>& outcome) {
  Seed& seed = seeds_[index];
  seed.is_trying = false;
  if (is_stopped_) return;
  Duration delay = context_.jittered(context_.config.refresh_period);
  if (outcome) {
    if (seed.error) {
      seed.log.tell(LogLevel::info, "reached the seed " + context_.config.seeds[index]);
    }
    seed.failures = 0;
    seed.error.reset();
  } else {
    if (!seed.error || seed.error->code != outcome.error().code) {
      seed.log.tell(LogLevel::warning,
                    "cannot join through a seed, and will keep trying: " + outcome.error().message);
    }
    seed.error = outcome.error();
    const Duration longest = context_.config.seed_retry;
    delay = context_.back_off(++seed.failures, kFirstRetry,
                              is_healthy() ? longest : std::min(longest, kLongestRetryWhileAlone));
  }
  seed.next_try.set(delay, [this, index] { try_seed(index); });
  conclude();
}

/// The ping and the first step of the lookup share a round trip.
void Joiner::enter_through(const PeerId& peer, Handler done) {
  struct Greeting {
    Handler done;
    std::optional<Result<>> clock;
    std::optional<Result<Reply>> neighbours;
  };
  const auto greeting = std::make_shared<Greeting>(Greeting{std::move(done)});
  const auto go_on = [this, peer, greeting] {
    const auto& [handler, clock, neighbours] = *greeting;
    if (!clock || !neighbours) return;
    if (!*clock || is_stopped_) return handler(*clock);
    if (!*neighbours) return handler(neighbours->error().within("the DHT lookup failed"));
    explore_from(peer, **neighbours, handler);
  };
  const auto on_pong = [=, this,
                        sent = context_.environment.unix_now()](const Result<Reply>& reply) {
    greeting->clock = reply ? check_clock(peer, std::get<Pong>(reply->body), sent,
                                          context_.environment.unix_now())
                            : reply.error().within("the DHT ping failed");
    go_on();
  };
  const auto on_neighbours = [=](Result<Reply> reply) {
    greeting->neighbours = std::move(reply);
    go_on();
  };
  queries_.requests.send(peer, Ping{}, {.on_outcome = on_pong, .takes_any_sender = true});
  queries_.requests.send(peer, Find{Find::Want::contacts, kBucketSize, {{context_.self.id}}},
                         {.on_outcome = on_neighbours, .takes_any_sender = true});
}

void Joiner::explore_from(const PeerId& peer, const Reply& reply, const Handler& done) {
  std::vector<Contact> named = std::get<FindReply>(reply.body).answers[0].nearest;
  std::erase_if(named, [&](const Contact& contact) { return contact.peer == context_.self.peer; });
  const bool is_holder = reply.sender.node_id.has_value();
  auto on_explored = [this, is_holder, done](const std::vector<Contact>& nearest) {
    queries_.introduced.clear();
    if (!is_holder && nearest.empty()) {
      return done(
          Error{ErrorCode::unsupported, "it holds no records, and leads to no node that does"});
    }
    has_entered_ = true;
    if (!is_stopped_) on_explored_();
    done({});
  };
  if (named.empty()) return on_explored({});
  if (!is_holder && !has_entered_) {
    context_.config.log(LogLevel::info, "{} holds no records; joining through its contacts",
                        peer.to_string());
  }
  if (!has_entered_ && queries_.introduced.empty()) queries_.introduced = named;
  explore(queries_,
          {.places = {context_.self.id}, .starting_points = std::move(named), .is_urgent = true},
          std::move(on_explored));
  conclude();
}

void Joiner::conclude() {
  const bool is_introduced = !queries_.introduced.empty();
  if (is_introduced && !is_stopped_) queries_.release();
  // A holder has joined once its neighbours know it. Nobody needs to know a client.
  const bool joined = (has_entered_ || (is_introduced && context_.config.client_only &&
                                        context_.environment.has_settled_addresses())) &&
                      queries_.contacts.table().size() > 0;
  const bool trying = old_peers_trying_ > 0 || std::ranges::any_of(seeds_, &Seed::is_trying);
  if (is_stopped_ || (trying && !joined)) return;
  queries_.release();
  const Result<> outcome = joined || !has_seeds() ? Result<>() : failure();
  for (Waiter& waiter : std::exchange(waiters_, {})) waiter.done(outcome);
}

bool Joiner::has_seeds() const {
  return !std::ranges::all_of(seeds_, &Seed::is_ourselves);
}

Error Joiner::failure() const {
  Error error{ErrorCode::unreachable, "cannot join the swarm"};
  const char* separator = ": ";
  for (std::size_t index = 0; index < seeds_.size(); ++index) {
    const Seed& seed = seeds_[index];
    if (seed.is_ourselves) continue;
    error.message += std::exchange(separator, "; ");
    error.message +=
        seed.error ? seed.error->message : context_.config.seeds[index] + ": no answer yet";
    const ErrorCode code = seed.error ? seed.error->code : ErrorCode::unreachable;
    if (code == ErrorCode::refused || code == ErrorCode::local_failure) error.code = code;
  }
  return error;
}

}  // namespace hivekad::dht
