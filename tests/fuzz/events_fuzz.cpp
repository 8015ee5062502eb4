// The requests that carry events.

#include "coordination/events/batch.hpp"
#include "fuzz/harness.hpp"

namespace hivekad::fuzz {
namespace {

using coordination::EventBatch;

void read_request(std::string_view input) {
  const auto request = Value::from_msgpack(input);
  if (!request) return;
  const auto batch = coordination::read_batch(*request);
  if (!accepted(batch)) return;
  const Value again = request_of(*batch);
  const auto copy = coordination::read_batch(again);
  require(copy && copy->events.size() == batch->events.size() && request_of(*copy) == again,
          "a batch survives a round trip");
}

}  // namespace

std::vector<Parser> parsers() {
  const EventBatch batch{7, 2, 3, {{"loss", "\x01"}, {"loss", "\xa2ok"}, {"stop", "\xc0"}}};
  return {{read_request, {request_of(batch).to_msgpack()}}};
}

}  // namespace hivekad::fuzz
