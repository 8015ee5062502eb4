#include "coordination/barrier/messages.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "service/shapes.hpp"

namespace hivekad::coordination {
namespace {

using service::shaped;

/// What the small values of one round may take together, unless each is tiny.
constexpr std::size_t kSmallRoundBytes = 64 << 10;
constexpr std::size_t kTinyValueBytes = 128;
/// An occupant is a list of four.
constexpr std::size_t kItemsOfOccupant = 5;

std::size_t most_small_bytes(std::int64_t size) {
  return std::max(kTinyValueBytes, kSmallRoundBytes / static_cast<std::size_t>(size));
}

Value to_value(const std::optional<Digest>& digest) {
  return digest ? Value(*digest) : Value();
}

std::optional<Digest> to_digest(const Value& value) {
  const auto* digest = value.get_if<Digest>();
  return digest == nullptr ? std::nullopt : std::optional(*digest);
}

Value to_value(const std::optional<GathererAddress>& gatherer) {
  if (!gatherer) return {};
  return List{gatherer->id, List(gatherer->addresses.begin(), gatherer->addresses.end())};
}

std::optional<GathererAddress> to_gatherer(const Value& value) {
  const auto fields = shaped<std::int64_t, List>(value);
  if (!fields) return std::nullopt;
  GathererAddress gatherer{std::get<0>(*fields)};
  for (const Value& address : std::get<1>(*fields)) {
    if (const auto* text = address.get_if<std::string>()) gatherer.addresses.push_back(*text);
  }
  return gatherer;
}

/// A list with an item for each rank, from its msgpack.
std::optional<Value> list_of_ranks(const Value& encoded, std::int64_t size,
                                   std::size_t most_items_each) {
  const auto* bytes = encoded.get_if<Bytes>();
  if (bytes == nullptr) return std::nullopt;
  auto decoded = Value::from_msgpack(bytes->str(), sizeof(Value) * most_items_each * size);
  const List* list = decoded ? decoded->get_if<List>() : nullptr;
  if (list == nullptr || std::ssize(*list) != size) return std::nullopt;
  return std::move(*decoded);
}

}  // namespace

bool is_small(const Value& value, std::int64_t size) {
  return value.to_msgpack().size() <= most_small_bytes(size);
}

std::string GathererAddress::handler() const {
  return fmt::format("/hivekad/barrier/1.0.0/{}", id);
}

Value Arrival::encode() const {
  return List{size,
              peer,
              value.value_or(Value()),
              !value,
              life,
              to_value(digest),
              to_value(passed),
              run.id,
              run.restarts,
              can_offer,
              to_value(gatherer)};
}

std::optional<Arrival> Arrival::decode(const Value& record) {
  const auto fields = shaped<std::int64_t, Bytes, Value, bool, Life, Value, Value, std::string,
                             std::int64_t, bool, Value>(record);
  if (!fields) return std::nullopt;
  const auto& [size, peer, value, is_large, life, digest, passed, run, restarts, can_offer,
               gatherer] = *fields;
  return Arrival{.size = size,
                 .peer = peer,
                 .value = is_large ? std::nullopt : std::optional(value),
                 .life = life,
                 .digest = to_digest(digest),
                 .passed = to_digest(passed),
                 .run = {run, restarts},
                 .can_offer = can_offer,
                 .gatherer = to_gatherer(gatherer)};
}

std::optional<Confirmation> Confirmation::decode(const Value& record) {
  const auto fields = shaped<Life, Digest, bool>(record);
  if (!fields) return std::nullopt;
  const auto& [life, digest, has_left] = *fields;
  return Confirmation{life, digest, has_left};
}

std::optional<LargeValue> LargeValue::decode(const Value& record) {
  const auto fields = shaped<Life, Value>(record);
  if (!fields) return std::nullopt;
  return LargeValue{std::get<0>(*fields), std::get<1>(*fields)};
}

Value Offer::encode() const {
  const auto number = static_cast<std::int64_t>(round);
  return entry ? List{number, entry->rank, entry->digest, entry->value} : List(1, Value(number));
}

std::optional<Offer> Offer::decode(const Value& request) {
  const auto head = shaped<std::int64_t>(request);
  if (!head) return std::nullopt;
  Offer offer{static_cast<std::uint64_t>(std::get<0>(*head))};
  if (const auto fields = shaped<std::int64_t, std::int64_t, Digest, Value>(request)) {
    const auto& [round, rank, digest, value] = *fields;
    offer.entry = Entry{rank, digest, value};
  }
  return offer;
}

Bytes encode_values(List values) {
  return Bytes(Value(std::move(values)).to_msgpack());
}

std::optional<std::vector<Value>> decode_values(const Value& encoded, std::int64_t size) {
  const auto values = list_of_ranks(encoded, size, most_small_bytes(size));
  if (!values) return std::nullopt;
  return values->as<List>();
}

Bytes encode_occupants(const std::vector<Occupant>& occupants) {
  List list;
  for (const auto& [life, peer, run] : occupants) {
    list.emplace_back(List{life, peer, run.id, run.restarts});
  }
  return encode_values(std::move(list));
}

Value Outcome::encode(const Bytes& values, const Bytes& occupants, Duration ttl) {
  return List{values, occupants, to_seconds(ttl)};
}

std::optional<Outcome> Outcome::decode(const Item& item, std::int64_t size) {
  const auto* subkey = item.subkey.get_if<Tuple>();
  const auto digest =
      subkey != nullptr && subkey->size() == 1 ? to_digest(subkey->front()) : std::nullopt;
  const auto fields = shaped<Value, Value, double>(item.value);
  if (!digest || !fields) return std::nullopt;
  auto values = decode_values(std::get<0>(*fields), size);
  const auto occupants = list_of_ranks(std::get<1>(*fields), size, kItemsOfOccupant);
  if (!values || !occupants) return std::nullopt;
  Outcome outcome{*digest, std::move(*values), {}, item.expiration - std::get<2>(*fields)};
  for (const Value& occupant : occupants->as<List>()) {
    const auto parts = shaped<Life, Bytes, std::string, std::int64_t>(occupant);
    if (!parts) return std::nullopt;
    const auto& [life, peer, run, restarts] = *parts;
    outcome.occupants.push_back({life, peer, {run, restarts}});
  }
  return outcome;
}

}  // namespace hivekad::coordination
