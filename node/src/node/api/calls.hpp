#pragma once

#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include "net/rpc/operation.hpp"
#include "node/api/node_impl.hpp"

// The Node's calls, as they run on the loop.

namespace hivekad::node {

/// A call that is one Operation. `start(runtime, operation)` takes its first step.
template <class T>
Call<Result<T>> operation(Duration timeout, const std::stop_token& stop, auto start) {
  return [timeout, stop, start = std::move(start)](const RuntimeOrError& runtime,
                                                   Callback<Result<T>> done) mutable {
    if (!runtime) return done(runtime.error());
    if (stop.stop_requested()) return done(call_cancelled());
    Runtime& node = **runtime;
    start(node,
          net::Operation<T>::begin(node.loop(), timeout, stop, &node.pending(), std::move(done)));
  };
}

/// The DHT keeps its own deadlines, and takes a stop only on the loop. This gives it a token that
/// follows the user's there, until `done` has been called.
template <class T>
std::stop_token stop_on_loop(Runtime& runtime, const std::stop_token& stop, Callback<T>& done) {
  if (!stop.stop_possible()) return {};
  std::stop_source source;
  if (stop.stop_requested()) source.request_stop();
  const auto relay = net::Operation<void>::begin(runtime.loop(), kForever, stop, &runtime.pending(),
                                                 [source](const Result<>& outcome) mutable {
                                                   if (!outcome) source.request_stop();
                                                 });
  done = [relay, inner = std::move(done)](T result) {
    relay->abandon();
    inner(std::move(result));
  };
  return source.get_token();
}

Call<std::vector<StoreResult>> storing(std::vector<Result<Record>> records,
                                       const StoreManyOptions& options,
                                       Arrival arrival = Arrival::write);
Call<std::vector<dht::ReadOutcome>> reading(std::vector<Id> keys, const GetOptions& options);
Call<std::vector<GetResult>> getting(std::vector<Id> keys, const GetOptions& options);
Call<StoreResult> removing(const Id& key, const RemoveOptions& options);
Call<Result<std::vector<Holder>>> surveying(const Id& key, const CallOptions& options);
Call<Result<>> joining(const CallOptions& options);

}  // namespace hivekad::node
