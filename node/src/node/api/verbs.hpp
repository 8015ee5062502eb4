#pragma once

#include <functional>
#include <future>
#include <memory>
#include <utility>

#include "node/api/calls.hpp"

// How a call gets from the user's thread to the loop, and its outcome back. `impl` is a Node::Impl.

namespace hivekad::node {

/// A verb with its arguments bound. It is called once.
template <class T>
using Verb = std::function<void(const Venue&, Done<T>)>;

inline Venue venue_of(Runtime* runtime) {
  if (runtime == nullptr) return Error{ErrorCode::cancelled, "the node has stopped"};
  return runtime;
}

template <class T>
T wait_for(auto& impl, const Verb<T>& verb) {
  // Shared, since the loop may still be inside set_value() when this thread wakes.
  const auto promise = std::make_shared<std::promise<T>>();
  auto future = promise->get_future();
  Done<T> done = [promise](T result) { promise->set_value(std::move(result)); };
  if (impl.loop().would_deadlock()) {
    verb(Error{ErrorCode::would_deadlock,
               "a blocking call was made on the node's own loop; use its async_ twin"},
         std::move(done));
  } else {
    impl.run_in_order([&](Runtime* runtime) { verb(venue_of(runtime), std::move(done)); });
  }
  return future.get();
}

template <class T>
void launch(auto& impl, Verb<T> verb, Done<T> done) {
  // What a callback throws must not unwind through the DHT.
  Done<T> guarded = [&loop = impl.loop(), done = std::move(done)](T result) {
    if (done) loop.guard([&] { done(std::move(result)); });
  };
  impl.post([verb = std::move(verb), guarded = std::move(guarded)](Runtime* runtime) mutable {
    verb(venue_of(runtime), std::move(guarded));
  });
}

}  // namespace hivekad::node
