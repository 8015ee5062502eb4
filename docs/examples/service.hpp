#pragma once

// A whole service: one handler and one client call. It runs on real nodes and in the simulator.

#include "service/transport.hpp"

namespace hivekad::example {

using service::Task;
using service::Transport;

inline constexpr const char* kGreet = "/example/greet/1.0.0";

inline Result<> serve_greetings(Transport& transport) {
  return transport.serve(kGreet, [](Caller /*caller*/, Value request) -> Task<Result<Value>> {
    const auto* name = request.get_if<std::string>();
    if (name == nullptr) co_return fail(ErrorCode::refused, "a name must be text");
    co_return Value("hello, " + *name);
  });
}

inline Task<Result<Value>> greet(Transport& transport, const PeerId& peer, const Value& name) {
  return transport.call(peer, kGreet, name, {.timeout = std::chrono::seconds(5)});
}

}  // namespace hivekad::example
