#include <optional>
#include <utility>

#include <hivekad/watch.hpp>

#include "node/api/calls.hpp"

namespace hivekad {

/// On the loop only.
struct Watch::State : std::enable_shared_from_this<State> {
  using Reader = net::Operation<std::vector<Change>>;

  State(std::shared_ptr<node::NodeImpl> host, const Id& watched, const WatchOptions& settings)
      : node(std::move(host)), key(watched), options(settings) {}

  void open(node::Runtime& runtime) {
    if (id || is_cancelled) return;
    const auto on_change = [weak = weak_from_this(), &runtime] {
      if (const auto self = weak.lock()) self->deliver(runtime);
    };
    id = runtime.dht().watches().open({key, options.min_subkeys, on_change});
  }

  void deliver(node::Runtime& runtime) const {
    const auto waiting = reader.lock();
    dht::Watch* watch = id ? runtime.dht().watches().find(*id) : nullptr;
    if (!waiting || waiting->is_over() || watch == nullptr) return;
    if (auto changes = watch->take()) waiting->finish(std::move(*changes));
  }

  node::Call<Changes> next(const WaitOptions& wait) {
    return node::operation<std::vector<Change>>(
        wait.timeout, wait.stop, std::bind_front(&State::begin_reading, shared_from_this()));
  }

  void begin_reading(node::Runtime& runtime, const std::shared_ptr<Reader>& waiting) {
    if (is_cancelled) return waiting->finish(cancelled());
    if (const auto other = reader.lock(); other && !other->is_over()) {
      return waiting->finish(
          Error{ErrorCode::invalid_argument, "another call is waiting on this watch"});
    }
    open(runtime);
    waiting->describe_wait = [&watches = runtime.dht().watches(), name = id.value_or(0)] {
      const std::optional<Error>& last_error = watches.find(name)->last_error();
      return last_error ? "and " + last_error->message : "with no change";
    };
    reader = waiting;
    deliver(runtime);
  }

  void cancel(node::Runtime& runtime) {
    is_cancelled = true;
    if (const auto waiting = reader.lock()) waiting->finish(cancelled());
    if (id) runtime.dht().watches().close(*id);
  }

  static Error cancelled() { return {ErrorCode::cancelled, "the watch was cancelled"}; }

  const std::shared_ptr<node::NodeImpl> node;
  const Id key;
  const WatchOptions options;
  std::optional<dht::WatchId> id;
  bool is_cancelled = false;
  std::weak_ptr<Reader> reader;
};

Watch Node::watch(const Key& key, const WatchOptions& options) {
  const auto state = std::make_shared<Watch::State>(impl_, key.id, options);
  impl_->dispatch([state](node::Runtime* runtime) {
    if (runtime != nullptr) state->open(*runtime);
  });
  return Watch(state);
}

Watch& Watch::operator=(Watch&& other) noexcept {
  const Watch old(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

Watch::Changes Watch::next(const WaitOptions& options) {
  return state_->node->wait_for(state_->next(options));
}

void Watch::async_next(const WaitOptions& options, std::function<void(Changes)> done) {
  state_->node->launch(state_->next(options), std::move(done));
}

void Watch::cancel() {
  if (!state_) return;
  // A node that has stopped has ended its watches.
  state_->node->dispatch([state = state_](node::Runtime* runtime) {
    if (runtime != nullptr) state->cancel(*runtime);
  });
}

}  // namespace hivekad
