#include "coordination/actor.hpp"

#include <utility>

#include "node/api/records.hpp"

namespace hivekad::sim {
namespace {

struct Killed {};

const Error kStranded{ErrorCode::unreachable, "no peer could be reached"};

}  // namespace

Actor::Actor(Simulator& swarm, Node& node, Script script) : swarm_(swarm), node_(node) {
  thread_ = std::thread([this, script = std::move(script)] {
    actors_turn_.acquire();
    try {
      if (!is_killed_) script(*this);
    } catch (const Killed&) {
      is_killed_ = true;
    }
    is_done_ = true;
    simulators_turn_.release();
  });
  waker()({});
}

Actor::~Actor() {
  is_killed_ = true;
  if (!is_done_) actors_turn_.release();
  thread_.join();
}

std::function<void(Duration)> Actor::waker() {
  return [&swarm = swarm_, weak = std::weak_ptr(alive_)](Duration delay) {
    swarm.after(delay, [weak] {
      const auto actor = weak.lock();
      if (!actor || (*actor)->is_done_) return;
      (*actor)->actors_turn_.release();
      (*actor)->simulators_turn_.acquire();
    });
  };
}

void Actor::block_until(const std::function<bool()>& condition) {
  while (!condition()) {
    simulators_turn_.release();
    actors_turn_.acquire();
    if (is_killed_) throw Killed();
  }
}

template <class T>
T Actor::await(const std::function<void(std::function<void(T)>)>& start) {
  const auto outcome = std::make_shared<std::optional<T>>();
  start([outcome, wake = waker()](T value) {
    if (*outcome) return;
    *outcome = std::move(value);
    wake({});
  });
  block_until([&] { return outcome->has_value(); });
  return outcome->value();
}

Result<> Actor::pause(const WaitOptions& length) {
  waker()(length.timeout);
  block_until([this, end = now() + length.timeout] { return now() >= end; });
  return {};
}

StoreResult Actor::result_of(const dht::WriteOutcome& outcome) const {
  StoreResult result = node::to_result(outcome);
  if (result && result.local_only && !node_.dht().is_healthy()) result.error = kStranded;
  return result;
}

std::vector<StoreResult> Actor::store(const std::vector<Write>& writes,
                                      const StoreManyOptions& options) {
  std::vector<Record> records;
  records.reserve(writes.size());
  for (const auto& [key, value, ttl, expiration, subkey] : writes) {
    records.push_back(*node::to_record(key.id, value, subkey,
                                       expiration.value_or(node_.unix_now() + to_seconds(ttl))));
  }
  auto outcomes = await<std::vector<dht::WriteOutcome>>([&](auto done) {
    node_.dht().write(records, options.timeout, done,
                      {options.max_replicas == 0 ? replicas() : options.max_replicas});
  });
  std::vector<StoreResult> results;
  results.reserve(records.size());
  for (const dht::WriteOutcome& outcome : outcomes) results.push_back(result_of(outcome));
  return results;
}

Result<coordination::Board::Tenure> Actor::keep_alive(const Id& key, const Value& value,
                                                      const LeaseOptions& options) {
  const dht::LeaseId id = node_.dht().leases().next_id();
  // The node may have crashed or restarted by the time that the lease ends.
  const Tenure tenure(nullptr,
                      [&node = node_, id, boot = node_.dht().sender().boot](void* /*none*/) {
                        if (node.is_running() && node.dht().sender().boot == boot)
                          node.dht().leases().close(id, [] {});
                      });
  const auto expiration = [&node = node_, ttl = options.ttl] {
    return node.unix_now() + to_seconds(ttl);
  };
  const StoreResult first = result_of(await<dht::WriteOutcome>([&](auto done) {
    node_.dht().leases().keep(
        id, {*node::to_record(key, value, options.subkey, 0), options.ttl, expiration, done, true},
        options.timeout);
  }));
  return first ? Result<Tenure>(tenure) : *first.error;
}

GetResult Actor::get_latest(const Id& key, Duration timeout) {
  const auto outcomes = await<std::vector<dht::ReadOutcome>>(
      [&](auto done) { node_.dht().read({key}, dht::kLatest, timeout, done); });
  const GetResult found = node::to_result(outcomes[0]);
  return !found && found.error().code == ErrorCode::not_found ? Found() : found;
}

Result<std::vector<Holder>> Actor::holders(const Id& key, Duration timeout) {
  const auto outcomes = await<std::vector<dht::ReadOutcome>>(
      [&](auto done) { node_.dht().read({key}, {.survey = true}, timeout, done); });
  if (outcomes[0].versions.empty() || !node_.dht().is_healthy()) return kStranded;
  std::vector<Holder> holders;
  holders.reserve(outcomes[0].versions.size());
  for (const auto& [contact, records] : outcomes[0].versions) {
    holders.push_back({{contact.peer}, records ? node::to_found(*records) : records.error()});
  }
  return holders;
}

coordination::Board::Feed Actor::watch(const Id& key, std::size_t min_subkeys) {
  dht::Watches& watches = node_.dht().watches();
  const dht::WatchId id = watches.open({key, min_subkeys, [wake = waker()] { wake({}); }});
  const std::shared_ptr<dht::Watch> watch(watches.find(id),
                                          [&watches, id](auto*) { watches.close(id); });
  return [this, watch](const WaitOptions& options) -> Watch::Changes {
    std::optional<std::vector<Change>> changes;
    waker()(options.timeout);
    block_until([&, end = now() + options.timeout] {
      changes = watch->take();
      return changes || now() >= end;
    });
    if (changes) return std::move(*changes);
    return Error{ErrorCode::timed_out, "timed out"};
  };
}

}  // namespace hivekad::sim
