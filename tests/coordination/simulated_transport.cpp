#include "coordination/simulated_transport.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "node/api/records.hpp"

namespace hivekad::sim {
namespace {

const Error kTimedOut{ErrorCode::timed_out, "timed out"};

}  // namespace

/// One end. Messages arrive in order, at the rate of the two nodes' links.
class SimulatedTransport::Channel final : public service::Channel,
                                          public std::enable_shared_from_this<Channel> {
 public:
  Channel(SimulatedTransport& transport, Node& far_node)
      : transport_(transport),
        swarm_(transport.swarm_),
        node_(transport.node_),
        far_node_(far_node) {}

  static void connect(const std::shared_ptr<Channel>& a, const std::shared_ptr<Channel>& b) {
    for (const auto& [near, far] : {std::pair(a, b), std::pair(b, a)}) {
      near->far_ = far;
      std::erase_if(near->transport_.channels_, [](const auto& it) { return it.expired(); });
      near->transport_.channels_.push_back(near);
    }
  }

  const PeerId& peer() const override { return far_node_.peer; }
  std::uint64_t bytes_received() const override { return bytes_received_; }

  Task<Result<>> send(std::string message) override {
    return transport_.await<Result<>>([&](const auto& done) {
      if (is_closed_) return done(kClosed);
      outbox_.push_back({std::move(message), done});
      if (outbox_.size() == 1) send_piece(0);
    });
  }

  Task<Result<std::string>> receive(std::size_t /*max_bytes*/) override {
    return transport_.await<Result<std::string>>([&](const auto& done) {
      reader_ = done;
      wake_reader();
    });
  }

  void close() override {
    if (is_closed_) return;
    end();
    swarm_.transmit(node_, far_node_, [far = far_] {
      if (const auto other = far.lock()) other->end();
    });
  }

 private:
  static constexpr std::size_t kPieceBytes = 8 << 10;
  /// What the framing, the encryption and TCP add to a piece.
  static constexpr std::size_t kOverhead = 100;
  static inline const Error kClosed{ErrorCode::closed, "the stream was closed"};

  struct Outgoing {
    std::string message;
    Callback<Result<>> done;
  };

  void send_piece(std::size_t from) {
    const std::size_t size = std::min(kPieceBytes, outbox_.front().message.size() - from);
    swarm_.pass(node_, far_node_, size + kOverhead, [self = shared_from_this(), from, size] {
      if (!self->is_closed_) self->on_piece_sent(from + size, size);
    });
  }

  void on_piece_sent(std::size_t end, std::size_t size) {
    Outgoing& first = outbox_.front();
    const bool is_last = end == first.message.size();
    swarm_.after(
        swarm_.conditions.latency,
        [far = far_, size, is_last, whole = is_last ? std::move(first.message) : ""]() mutable {
          const auto other = far.lock();
          if (!other || other->is_closed_) return;
          other->bytes_received_ += size;
          if (is_last) other->inbox_.push_back(std::move(whole));
          other->wake_reader();
        });
    if (!is_last) return send_piece(end);
    first.done({});
    outbox_.pop_front();
    if (!outbox_.empty()) send_piece(0);
  }

  void wake_reader() {
    if (!reader_ || (inbox_.empty() && !is_closed_)) return;
    if (inbox_.empty()) return std::exchange(reader_, {})(kClosed);
    std::exchange(reader_, {})(std::move(inbox_.front()));
    inbox_.pop_front();
  }

  void end() {
    is_closed_ = true;
    for (const Outgoing& it : std::exchange(outbox_, {})) it.done(kClosed);
    wake_reader();
  }

  SimulatedTransport& transport_;
  Simulator& swarm_;
  Node& node_;
  Node& far_node_;
  std::weak_ptr<Channel> far_;
  std::deque<Outgoing> outbox_;
  std::deque<std::string> inbox_;
  Callback<Result<std::string>> reader_;
  std::uint64_t bytes_received_ = 0;
  bool is_closed_ = false;
};

SimulatedTransport::SimulatedTransport(Simulator& swarm, Node& node, Directory& directory)
    : swarm_(swarm), node_(node), directory_(&directory) {
  directory[node.peer] = this;
}

void SimulatedTransport::kill() {
  if (directory_ != nullptr) std::exchange(directory_, nullptr)->erase(node_.peer);
  handlers_.clear();
  acceptors_.clear();
  for (const auto& weak : std::exchange(channels_, {})) {
    if (const auto channel = weak.lock()) channel->close();
  }
  while (!pending_.empty()) pending_.extract(pending_.begin());
}

template <class T>
Task<T> SimulatedTransport::await(const std::function<void(Callback<T>)>& start) {
  return Task<T>::from_callback([&](Callback<T> done) {
    const auto kept = std::make_shared<Callback<T>>(std::move(done));
    const std::uint64_t id = ++last_pending_;
    pending_[id] = kept;
    start([this, &swarm = swarm_, id, weak = std::weak_ptr(kept)](T outcome) {
      if (weak.expired()) return;
      swarm.after(rest_of_pause(), [this, id, weak, outcome = std::move(outcome)]() mutable {
        const auto finish = weak.lock();
        if (finish && pending_.erase(id) != 0) (*finish)(std::move(outcome));
      });
    });
  });
}

template <class T>
Task<Result<T>> SimulatedTransport::await_within(
    Duration timeout, const std::stop_token& stop, Result<T> if_late,
    const std::function<void(Callback<Result<T>>)>& start) {
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
  auto waiting = await<Result<T>>([&](const Callback<Result<T>>& done) {
    start(done);
    if (timeout < kForever) swarm_.after(timeout, [done, if_late] { done(if_late); });
    on_stop.emplace(stop, [done] { done(call_cancelled()); });
  });
  co_return co_await waiting;
}

Status SimulatedTransport::status() const {
  return {.healthy = node_.dht().is_healthy(), .replicas = node_.dht().replicas()};
}

Task<Result<>> SimulatedTransport::sleep(const WaitOptions& length) {
  return await_within<void>(length.timeout, length.stop, {}, [](const auto& /*done*/) {});
}

UnixTime SimulatedTransport::expiration_after(Duration ttl) {
  last_stamp_ = std::max(node_.unix_now(), last_stamp_ + 2e-6);
  return last_stamp_ + to_seconds(ttl);
}

Task<std::vector<StoreResult>> SimulatedTransport::store(const std::vector<Write>& writes,
                                                         const StoreManyOptions& options) {
  std::vector<Record> records;
  records.reserve(writes.size());
  for (const auto& [key, value, ttl, expiration, subkey] : writes) {
    records.push_back(
        *node::to_record(key.id, value, subkey, expiration.value_or(expiration_after(ttl))));
  }
  const dht::StorePlan plan{
      .holders = options.max_replicas == 0 ? dht::kBucketSize : options.max_replicas,
      .stop = options.stop};
  return await<std::vector<StoreResult>>([&](const auto& done) {
    const auto on_written = [done](const std::vector<dht::WriteOutcome>& outcomes) {
      std::vector<StoreResult> results;
      results.reserve(outcomes.size());
      for (const dht::WriteOutcome& outcome : outcomes) results.push_back(node::to_result(outcome));
      done(results);
    };
    node_.dht().write(records, options.timeout, on_written, plan);
  });
}

Task<GetResult> SimulatedTransport::get(const Id& key, const GetOptions& options) {
  dht::ReadPlan plan = node::plan_of(options).value();
  plan.stop = options.stop;
  return await<GetResult>([&](const auto& done) {
    node_.dht().read({key}, plan, options.timeout,
                     [done](const auto& outcomes) { done(node::to_result(outcomes[0])); });
  });
}

Task<Result<std::vector<Holder>>> SimulatedTransport::holders(const Id& key,
                                                              const CallOptions& options) {
  return await<Result<std::vector<Holder>>>([&](const auto& done) {
    const auto on_read = [done](const std::vector<dht::ReadOutcome>& outcomes) {
      const dht::ReadOutcome& outcome = outcomes[0];
      if (outcome.versions.empty() && outcome.error) return done(*outcome.error);
      std::vector<Holder> holders;
      holders.reserve(outcome.versions.size());
      for (const auto& [contact, records] : outcome.versions) {
        holders.push_back({{contact.peer}, records ? node::to_found(*records) : records.error()});
      }
      done(holders);
    };
    node_.dht().read({key}, {.survey = true, .stop = options.stop}, options.timeout, on_read);
  });
}

Task<Result<service::Transport::Lease>> SimulatedTransport::keep_alive(
    const Id& key, const Value& value, const LeaseOptions& options) {
  const dht::LeaseId id = node_.dht().leases().next_id();
  // The node may have crashed or restarted by the time that the lease ends.
  const std::shared_ptr<void> handle(
      nullptr, [&node = node_, id, boot = node_.dht().sender().boot](void* /*none*/) {
        if (node.is_running() && node.dht().sender().boot == boot) {
          node.dht().leases().close(id, [] {});
        }
      });
  auto storing = await<StoreResult>([&](const auto& done) {
    node_.dht().leases().keep(
        id,
        {*node::to_record(key, value, options.subkey, 0), options.ttl,
         [this, ttl = options.ttl] { return expiration_after(ttl); },
         [done](const dht::WriteOutcome& outcome) { done(node::to_result(outcome)); },
         options.linger},
        options.timeout, options.stop);
  });
  const StoreResult first = co_await storing;
  if (first.error) co_return *first.error;
  Lease lease{handle, first.local_only};
  co_return lease;
}

service::Transport::Watch SimulatedTransport::watch(const Id& key, std::size_t min_subkeys) {
  using Changes = hivekad::Watch::Changes;
  struct State {
    dht::Watch* watch = nullptr;
    /// Ends the wait under way, which then looks at the watch itself, so that nothing is lost.
    Callback<Result<>> wake;
  };
  const auto state = std::make_shared<State>();
  dht::Watches& watches = node_.dht().watches();
  const dht::WatchId id = watches.open({key, min_subkeys, [state] {
                                          if (state->wake) state->wake({});
                                        }});
  state->watch = watches.find(id);
  const std::shared_ptr<void> closer(nullptr,
                                     [&watches, id](void* /*none*/) { watches.close(id); });
  const auto next = [](SimulatedTransport& self, State& shared,
                       WaitOptions options) -> Task<Changes> {
    const Instant end = deadline_after(self.now(), options.timeout);
    while (true) {
      if (auto changes = shared.watch->take()) co_return std::move(*changes);
      auto waiting = self.await_within<void>(end - self.now(), options.stop, kTimedOut,
                                             [&](const auto& done) { shared.wake = done; });
      const Result<> woken = co_await waiting;
      if (!woken) co_return woken.error();
    }
  };
  return [this, state, closer, next](const WaitOptions& options) {
    return next(*this, *state, options);
  };
}

Result<> SimulatedTransport::serve(const std::string& name, Handler handler) {
  handlers_[name] = std::move(handler);
  return {};
}

Task<Result<Value>> SimulatedTransport::call(const Callee& callee, const std::string& name,
                                             const Value& request, const RpcOptions& options) {
  // The handler learns when the call has ended, or its caller has been killed.
  const std::stop_source ended;
  const Caller caller{node_.peer, ended.get_token()};
  const std::shared_ptr<void> hang_up(nullptr, [&swarm = swarm_, ended](void* /*none*/) {
    swarm.after(swarm.conditions.latency, [source = ended]() mutable { source.request_stop(); });
  });
  auto calling =
      await_within<Value>(options.timeout, options.stop, kTimedOut, [&](const auto& done) {
        Node& from = node_;
        Node& to = *swarm_.find(callee.peer);
        const auto reply = [&swarm = swarm_, &from, &to, done](const Result<Value>& outcome) {
          swarm.transmit(to, from, [done, outcome] { done(outcome); });
        };
        swarm_.transmit(from, to, [&directory = *directory_, caller, &to, name, request, reply] {
          const auto peer = directory.find(to.peer);
          if (peer == directory.end())
            return reply(Error{ErrorCode::unreachable, "connection refused"});
          peer->second->answer(caller, name, request, reply);
        });
      });
  co_return co_await calling;
}

Result<> SimulatedTransport::accept(const std::string& name, Acceptor acceptor) {
  acceptors_[name] = std::move(acceptor);
  return {};
}

Task<Result<std::shared_ptr<service::Channel>>> SimulatedTransport::open(
    const Callee& callee, const std::string& name, const RpcOptions& options) {
  using Opened = std::shared_ptr<service::Channel>;
  // A dial and its handshakes take three round trips.
  const auto dial = [&](const Callback<Result<Opened>>& done) {
    swarm_.after(6 * swarm_.conditions.latency,
                 [&directory = *directory_, from = self(), to = callee.peer, name, done] {
                   const auto near = directory.find(from);
                   const auto far = directory.find(to);
                   if (near == directory.end() || far == directory.end() ||
                       !far->second->acceptors_.contains(name)) {
                     return done(Error{ErrorCode::unreachable, "connection refused"});
                   }
                   const auto ours = std::make_shared<Channel>(*near->second, far->second->node_);
                   const auto theirs = std::make_shared<Channel>(*far->second, near->second->node_);
                   Channel::connect(ours, theirs);
                   far->second->acceptors_.at(name)(theirs);
                   done(Opened(ours));
                 });
  };
  return await_within<Opened>(options.timeout, options.stop, kTimedOut, dial);
}

void SimulatedTransport::answer(const Caller& caller, const std::string& name, const Value& request,
                                const Callback<Result<Value>>& reply) {
  if (rest_of_pause() > Duration()) {
    return service::when_done(sleep({Duration()}), [=, this](const Result<>& /*slept*/) {
      answer(caller, name, request, reply);
    });
  }
  const auto handler = handlers_.find(name);
  if (handler == handlers_.end()) return reply(Error{ErrorCode::unsupported, "no such handler"});
  service::when_done(handler->second(caller, request), reply);
}

}  // namespace hivekad::sim
