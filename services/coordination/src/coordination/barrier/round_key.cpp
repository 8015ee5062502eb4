#include "coordination/barrier/round_key.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace hivekad::coordination {
namespace {

/// By how many seconds a record outlasts the one that it has to replace.
constexpr double kOutbidSeconds = 0.001;

bool has_met_later_record(const StoreResult& stored) {
  return std::ranges::any_of(stored.refusals, [](const Refusal& refusal) {
    return refusal.verdict == Verdict::superseded || refusal.verdict == Verdict::conflict ||
           refusal.verdict == Verdict::unexplained;
  });
}

bool is_outbid(const StoreResult& stored) {
  return !stored && has_met_later_record(stored);
}

Error outbid() {
  return {ErrorCode::timed_out, "another write came between"};
}

}  // namespace

Id key_of(const BarrierOptions& options, std::uint64_t round) {
  // Rounds differ in the last bytes only, so all have the same holders and connections are reused.
  Id key = Id::of(List{"hivekad/barrier/3", options.job, options.name});
  for (std::size_t i = 0; i < sizeof round; ++i) {
    key.octets[Id::kSize - 1 - i] ^= static_cast<std::uint8_t>(round >> (8 * i));
  }
  return key;
}

Id key_of_large_values(Id key) {
  key.octets[Id::kSize - 1 - sizeof(std::uint64_t)] ^= 1;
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
    if (subkey < 0 || !written_large_value_) continue;
    auto restoring_value = store(*written_large_value_, deadline);
    static_cast<void>(co_await restoring_value);
  }
  co_return Result<>();
}

Task<Result<>> RoundKey::write(std::int64_t subkey, Value value, Deadline& deadline) {
  Write record{.key = id_, .value = std::move(value), .ttl = ttl_, .subkey = subkey};
  auto storing = store(record, deadline);
  StoreResult stored = co_await storing;
  // By our own predecessor, whose clock was ahead or whose time to live was longer.
  if (is_outbid(stored)) static_cast<void>(co_await read(deadline));
  const UnixTime to_beat =
      std::max(arrivals_.expiration_of(subkey), arrivals_.expiration_of_large_value(subkey));
  if ((stored || is_outbid(stored)) && stored.expiration <= to_beat) {
    record.expiration = to_beat + kOutbidSeconds;
    auto outbidding = store(record, deadline);
    stored = co_await outbidding;
  }
  deadline.note(stored.error);
  if (is_outbid(stored)) co_return outbid();
  if (stored.error) co_return *stored.error;
  arrivals_.add({subkey, record.value, stored.expiration});
  record.expiration = stored.expiration;
  written_.insert_or_assign(subkey, std::move(record));
  co_return Result<>();
}

Task<Result<>> RoundKey::write_large_value(std::int64_t rank, LargeValue large,
                                           Deadline& deadline) {
  // With the arrival's expiration, so that it beats the value of any arrival that ours has beaten.
  Write record{.key = key_of_large_values(id_),
               .value = large.encode(),
               .expiration = written_.at(rank).expiration,
               .subkey = rank};
  auto storing = store(record, deadline);
  const StoreResult stored = co_await storing;
  deadline.note(stored.error);
  if (has_met_later_record(stored)) {
    // That value has outlived its arrival. The next write() will beat it.
    static_cast<void>(co_await read_large_values(deadline));
    co_return outbid();
  }
  if (stored.error) co_return *stored.error;
  arrivals_.add_large_value({rank, record.value, stored.expiration});
  written_large_value_ = std::move(record);
  co_return Result<>();
}

Task<Result<>> RoundKey::read_large_values(Deadline& deadline) {
  auto reading = latest_in_swarm(transport_, key_of_large_values(id_), deadline.step());
  const GetResult found = co_await reading;
  if (!found) co_return found.error();
  for (const Item& item : found->items) arrivals_.add_large_value(item);
  co_return Result<>();
}

/// By a watch and not a read, since a watch with a threshold gets the key from one holder only.
Task<Result<>> RoundKey::fetch_large_values(WaitOptions wait) {
  const Deadline deadline(transport_, wait);
  large_values_.await_subkeys(arrivals_.large_values());
  while (arrivals_.lacks_values()) {
    const WaitOptions rest = deadline.until(deadline.end());
    const auto changes = co_await large_values_.next(rest);
    if (!changes) co_return changes.error();
    for (const auto& [kind, item] : *changes) {
      if (kind != Change::Kind::gone) arrivals_.add_large_value(item);
    }
  }
  // An open watch goes on checking the holders, and may read the key again. It is worth keeping
  // only if the values change once more, as when a new run replaces a dead one's.
  if (!std::exchange(has_fetched_, true)) large_values_.close();
  co_return Result<>();
}

Task<StoreResult> RoundKey::store(Write write, Deadline& deadline) {
  const Instant began = transport_.now();
  // Large values go to all holders, since a watch reads the key again if the holders differ.
  const std::size_t replicas = write.key.id == id_ ? kFirstReplicas : 0;
  auto storing =
      store_in_swarm(transport_, std::vector<Write>(1, write), deadline.step(), replicas);
  auto results = co_await storing;
  slowest_store_ = std::max(slowest_store_, transport_.now() - began);
  co_return std::move(results[0]);
}

}  // namespace hivekad::coordination
