#pragma once

#include <string>
#include <string_view>

#include <hivekad/endpoint.hpp>
#include <hivekad/events.hpp>

#include "core/errors.hpp"

// What senders and subscribers agree on. docs/protocol.md describes it.
#include "node/rpc/decoding.hpp"

namespace hivekad::coordination {

/// Each subscriber keeps a subkey there: its peer id, with its addresses, or None once it has left.
inline Id topic_key(const std::string& job, const std::string& topic) {
  return Id::of(List{"hivekad/events", job, topic});
}

inline std::string events_handler(const std::string& job) {
  return "/hivekad/events/1.0.0/" + Id::of(job).hex();
}

inline Result<> check_topic(const std::string& topic) {
  if (topic.empty()) return fail(ErrorCode::invalid_argument, "a topic needs a name");
  return {};
}

inline Error events_closed() {
  return {ErrorCode::cancelled, "the events were closed"};
}

/// Refuses one whose items alone would take more memory than any call's may by default.
inline Result<Value> unpack_payload(std::string_view msgpack) {
  const auto size = node::decoded_size(msgpack, EndpointOptions().max_message_bytes);
  return size ? Value::from_msgpack(msgpack) : size.error();
}

}  // namespace hivekad::coordination
