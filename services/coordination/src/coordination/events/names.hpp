#pragma once

#include <string>

#include <hivekad/errors.hpp>
#include <hivekad/events.hpp>

// What senders and subscribers agree on. docs/coordination.md describes it.

namespace hivekad::coordination {

/// Each subscriber keeps a subkey there: its peer id, with its addresses, or None once it has left.
inline Id topic_key(const std::string& job, const std::string& topic) {
  return Id::of(List{"hivekad/events", job, topic});
}

inline std::string events_handler(const std::string& job) {
  return "/hivekad/events/2.0.0/" + Id::of(job).hex();
}

inline Error events_closed() {
  return {ErrorCode::cancelled, "the events were closed"};
}

}  // namespace hivekad::coordination
