#pragma once

#include <string>

#include <hivekad/events.hpp>

#include "core/errors.hpp"

// What senders and subscribers agree on. docs/protocol.md describes it.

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

}  // namespace hivekad::coordination
