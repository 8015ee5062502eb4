#include "coordination/simulated_transport.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "node/api/records.hpp"

namespace hivekad::sim {
namespace {

const Error kTimedOut{ErrorCode::timed_out, "timed out"};

}  // namespace

SimulatedTransport::SimulatedTransport(Simulator& swarm, Node& node, Directory& directory)
    : swarm_(swarm), node_(node), directory_(&directory) {
  directory[node.peer] = this;
}

void SimulatedTransport::kill() {
  if (directory_ != nullptr) std::exchange(directory_, nullptr)->erase(node_.peer);
  handlers_.clear();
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
      swarm.after(rest_of_pause(), [this, id, weak, outcome = std::move(outcome)] {
        const auto finish = weak.lock();
        if (finish && pending_.erase(id) != 0) (*finish)(outcome);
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
  return await_within<Value>(options.timeout, options.stop, kTimedOut, [&](const auto& done) {
    Node& from = node_;
    Node& to = *swarm_.find(callee.peer);
    const auto reply = [&swarm = swarm_, &from, &to, done](const Result<Value>& outcome) {
      swarm.transmit(to, from, [done, outcome] { done(outcome); });
    };
    swarm_.transmit(from, to, [&directory = *directory_, &from, &to, name, request, reply] {
      const auto peer = directory.find(to.peer);
      if (peer == directory.end())
        return reply(Error{ErrorCode::unreachable, "connection refused"});
      peer->second->answer(from.peer, name, request, reply);
    });
  });
}

void SimulatedTransport::answer(const PeerId& caller, const std::string& name, const Value& request,
                                const Callback<Result<Value>>& reply) {
  if (rest_of_pause() > Duration()) {
    return service::when_done(sleep({Duration()}), [=, this](const Result<>& /*slept*/) {
      answer(caller, name, request, reply);
    });
  }
  const auto handler = handlers_.find(name);
  if (handler == handlers_.end()) return reply(Error{ErrorCode::unsupported, "no such handler"});
  service::when_done(handler->second({caller}, request), reply);
}

}  // namespace hivekad::sim
