#include "coordination/barrier/round_key.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace hivekad::coordination {
namespace {

/// The stores are most of a round's cost. Three survive the loss of any two holders, and a round
/// that takes long gets its other replicas from the reads.
constexpr std::size_t kFirstReplicas = 3;
/// By how many seconds a record outlasts the one that it has to replace.
constexpr double kOutbidSeconds = 0.001;

bool is_outbid(const StoreResult& stored) {
  return !stored && std::ranges::any_of(stored.refusals, [](const Refusal& refusal) {
    return refusal.verdict == Verdict::superseded || refusal.verdict == Verdict::conflict ||
           refusal.verdict == Verdict::unexplained;
  });
}

}  // namespace

Id key_of(const BarrierOptions& options, std::uint64_t round) {
  // Rounds differ in the last bytes only, so all have the same holders and connections are reused.
  Id key = Id::of(List{"hivekad/barrier/2", options.job, options.name});
  for (std::size_t i = 0; i < sizeof round; ++i) {
    key.octets[Id::kSize - 1 - i] ^= static_cast<std::uint8_t>(round >> (8 * i));
  }
  return key;
}

void RoundKey::apply(const Change& change) {
  if (change.kind != Change::Kind::gone) arrivals_.add(change.item);
}

Task<Result<>> RoundKey::read(Deadline& deadline) {
  auto reading = latest_in_swarm(transport_, id_, deadline.step());
  const GetResult found = co_await reading;
  deadline.note(found ? std::nullopt : std::optional(found.error()));
  if (!found) co_return found.error();
  for (const Item& item : found->items) arrivals_.add(item);
  for (const auto& [subkey, ours] : written_) {
    const Item* held = found->find(subkey);
    if (held != nullptr && held->expiration >= ours.expiration) continue;
    // As it was, since a later one could replace a rival's record that this read has missed.
    auto restoring = store(ours, deadline);
    static_cast<void>(co_await restoring);
  }
  co_return Result<>();
}

Task<Result<>> RoundKey::write(std::int64_t subkey, Value value, Deadline& deadline) {
  Write record{.key = id_, .value = std::move(value), .ttl = ttl_, .subkey = subkey};
  auto storing = store(record, deadline);
  StoreResult stored = co_await storing;
  // By our own predecessor, whose clock was ahead or whose time to live was longer.
  if (is_outbid(stored)) static_cast<void>(co_await read(deadline));
  const UnixTime to_beat = arrivals_.expiration_of(subkey);
  if ((stored || is_outbid(stored)) && stored.expiration <= to_beat) {
    record.expiration = to_beat + kOutbidSeconds;
    auto outbidding = store(record, deadline);
    stored = co_await outbidding;
  }
  deadline.note(stored.error);
  if (is_outbid(stored)) co_return fail(ErrorCode::timed_out, "another write came between");
  if (stored.error) co_return *stored.error;
  arrivals_.add({subkey, record.value, stored.expiration});
  record.expiration = stored.expiration;
  written_.insert_or_assign(subkey, std::move(record));
  co_return Result<>();
}

Task<StoreResult> RoundKey::store(Write write, Deadline& deadline) {
  const Instant began = transport_.now();
  auto storing =
      store_in_swarm(transport_, std::vector<Write>(1, write), deadline.step(), kFirstReplicas);
  auto results = co_await storing;
  slowest_store_ = std::max(slowest_store_, transport_.now() - began);
  co_return std::move(results[0]);
}

}  // namespace hivekad::coordination
