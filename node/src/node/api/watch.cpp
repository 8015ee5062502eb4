#include <optional>
#include <utility>

#include <hivekad/watch.hpp>

#include "node/api/node_impl.hpp"
#include "node/api/verbs.hpp"
#include "node/rpc/errand.hpp"

namespace hivekad {

namespace {

/// A callback may be deep inside the DHT, so its action has to wait. Anywhere else, running it here
/// spares waking the loop. A node that has stopped has ended its watches, and needs no action.
void run_or_post(auto& impl, auto action) {
  const auto call = [action = std::move(action)](node::Runtime* runtime) {
    if (runtime != nullptr) action(*runtime);
  };
  impl.loop().would_deadlock() ? impl.post(call) : impl.run_in_order(call);
}

}  // namespace

/// On the loop only.
struct Watch::State : std::enable_shared_from_this<State> {
  using Reader = node::Errand<std::vector<Change>>;

  State(std::shared_ptr<Node::Impl> host, const Id& watched, const WatchOptions& settings)
      : node(std::move(host)), key(watched), options(settings) {}

  void open(node::Runtime& runtime) {
    if (id || is_cancelled) return;
    const auto on_news = [weak = weak_from_this(), &runtime] {
      if (const auto self = weak.lock()) self->deliver(runtime);
    };
    id = runtime.dht().watches().open({key, options.min_subkeys, on_news});
  }

  void deliver(node::Runtime& runtime) const {
    const auto waiting = reader.lock();
    dht::Watch* watch = id ? runtime.dht().watches().find(*id) : nullptr;
    if (!waiting || waiting->is_over() || watch == nullptr) return;
    if (auto changes = watch->take()) waiting->finish(std::move(*changes));
  }

  void next(const node::Venue& venue, const WaitOptions& wait, node::Done<Changes> done) {
    if (!venue) return done(venue.error());
    if (is_cancelled || wait.stop.stop_requested()) return done(cancelled());
    if (const auto other = reader.lock(); other && !other->is_over()) {
      return done(Error{ErrorCode::invalid_argument, "another call is waiting on this watch"});
    }
    node::Runtime& runtime = **venue;
    open(runtime);
    const auto watch = [&watches = runtime.dht().watches(), name = id.value_or(0)] {
      return watches.find(name);
    };
    if (auto changes = watch()->take()) return done(std::move(*changes));
    const auto waiting = Reader::begin(node->loop(), runtime.switchboard().endpoints,
                                       {wait.timeout, wait.stop}, std::move(done));
    waiting->describe_wait = [watch]() -> std::string {
      const std::optional<Error>& trouble = watch()->trouble();
      return trouble ? "and " + trouble->message : "with no change";
    };
    reader = waiting;
  }

  void cancel(node::Runtime& runtime) {
    is_cancelled = true;
    if (const auto waiting = reader.lock()) waiting->finish(cancelled());
    if (id) runtime.dht().watches().close(*id);
  }

  static Error cancelled() { return {ErrorCode::cancelled, "the watch was cancelled"}; }

  const std::shared_ptr<Node::Impl> node;
  const Id key;
  const WatchOptions options;
  std::optional<dht::WatchId> id;
  bool is_cancelled = false;
  std::weak_ptr<Reader> reader;
};

Watch Node::watch(const Key& key, const WatchOptions& options) {
  const auto state = std::make_shared<Watch::State>(impl_, key.id, options);
  run_or_post(*impl_, [state](node::Runtime& runtime) { state->open(runtime); });
  return Watch(state);
}

Watch& Watch::operator=(Watch&& other) noexcept {
  const Watch old(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

Watch::Changes Watch::next(const WaitOptions& options) {
  return node::wait_for<Changes>(*state_->node, [&](const node::Venue& venue, auto done) {
    state_->next(venue, options, std::move(done));
  });
}

void Watch::async_next(const WaitOptions& options, std::function<void(Changes)> done) {
  node::launch<Changes>(
      *state_->node,
      [state = state_, options](const node::Venue& venue, auto guarded) {
        state->next(venue, options, std::move(guarded));
      },
      std::move(done));
}

void Watch::cancel() {
  if (!state_) return;
  run_or_post(*state_->node, [state = state_](node::Runtime& runtime) { state->cancel(runtime); });
}

}  // namespace hivekad
