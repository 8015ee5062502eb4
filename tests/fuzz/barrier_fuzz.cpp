// A barrier's records, and the calls to its gatherer.

#include "coordination/barrier/messages.hpp"
#include "fuzz/harness.hpp"

namespace hivekad::fuzz {
namespace {

using namespace coordination;

constexpr std::int64_t kRanks = 2;

template <class T>
void read_message(std::string_view input) {
  const auto value = Value::from_msgpack(input);
  const auto message = value ? T::decode(*value) : std::nullopt;
  if (!message) return;
  const auto again = T::decode(message->encode());
  require(again && again->encode() == message->encode(), "a message survives a round trip");
}

void read_outcome(std::string_view input) {
  const auto value = Value::from_msgpack(input);
  const auto outcome =
      value ? Outcome::decode({Outcome::subkey_of(1), *value, 0}, kRanks) : std::nullopt;
  require(!outcome || (outcome->values.size() == kRanks && outcome->occupants.size() == kRanks),
          "an outcome has a value and an occupant for each rank");
}

}  // namespace

std::vector<Parser> parsers() {
  const Arrival arrival{.size = kRanks, .value = "x", .digest = 1, .gatherer = {{7, {"address"}}}};
  const Value outcome =
      Outcome::encode(encode_values({1, "x"}), encode_occupants(std::vector<Occupant>(kRanks)), {});
  return {{read_message<Arrival>, {arrival.encode().to_msgpack()}},
          {read_message<Confirmation>, {Confirmation{1, 2}.encode().to_msgpack()}},
          {read_message<LargeValue>, {LargeValue{1, "x"}.encode().to_msgpack()}},
          {read_message<Offer>, {Offer{3, {{1, 2, "x"}}}.encode().to_msgpack()}},
          {read_outcome, {outcome.to_msgpack()}}};
}

}  // namespace hivekad::fuzz
