#pragma once

#include <string>
#include <string_view>

#include <hivekad/endpoint.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/events.hpp>

// What senders and subscribers agree on. docs/coordination.md describes it.

namespace hivekad::coordination {

/// Each subscriber keeps a subkey there: its peer id, with its addresses, or None once it has left.
inline Id topic_key(const std::string& job, const std::string& topic) {
  return Id::of(List{"hivekad/events", job, topic});
}

inline std::string events_handler(const std::string& job) {
  return "/hivekad/events/1.0.0/" + Id::of(job).hex();
}

inline Error events_closed() {
  return {ErrorCode::cancelled, "the events were closed"};
}

/// Refuses one whose items alone would take more memory than any call's may by default.
inline Result<Value> unpack_payload(std::string_view msgpack) {
  return Value::from_msgpack(msgpack, EndpointOptions().max_message_bytes);
}

}  // namespace hivekad::coordination
