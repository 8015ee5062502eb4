#include "coordination/barrier_round.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;

/// The watch is silent until all are there, so a rank that waits looks for disputes now and then.
constexpr Duration kFirstLook = 1s;
constexpr Duration kLongestBetweenLooks = 8s;
/// The last look, which tells who is missing, begins at least this long before the deadline.
constexpr Duration kLeastTimeForLastLook = 100ms;
/// The stores are most of a round's cost. Three survive the loss of any two holders, and a round
/// that takes long gets its other replicas from the looks.
constexpr std::size_t kFirstReplicas = 3;
constexpr std::size_t kMostRangesNamed = 20;

/// "1, 5-9, 12".
std::string as_ranges(const std::vector<std::int64_t>& ranks) {
  std::string text;
  for (std::size_t first = 0, ranges = 0; first < ranks.size(); ++ranges) {
    if (ranges == kMostRangesNamed) return text + fmt::format(" and {} more", ranks.size() - first);
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ", ", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
    first = last + 1;
  }
  return text;
}

std::string name_of(const Bytes& peer) {
  const auto id = PeerId::from_bytes(peer.str());
  return id ? id->to_string() : "an unknown peer";
}

class Round {
 public:
  Round(Transport& transport, const BarrierOptions& options, const Value& value,
        const WaitOptions& wait)
      : transport_(transport),
        options_(options),
        value_(value),
        key_(key_of(options)),
        deadline_(transport, wait) {}

  Task<Result<std::vector<Value>>> run(std::vector<std::int64_t>& missing) {
    const Transport::Watch watch = transport_.watch(key_, options_.size);
    while (true) {
      if (transport_.now() >= next_arrival_ && deadline_.allows_step()) {
        const Result<> arrived = co_await arrive();
        if (!arrived) co_return arrived.error();
      }
      const WaitOptions wait = deadline_.until(std::min(next_look(), next_arrival_));
      const auto changes = co_await watch(wait);
      if (!changes && changes.error().code != ErrorCode::timed_out) co_return changes.error();
      for (std::size_t i = 0; changes && i < changes->size(); ++i) {
        if ((*changes)[i].kind != Change::Kind::gone) note((*changes)[i].item);
      }

      if (!is_complete() && transport_.now() >= next_look() && deadline_.allows_step()) {
        has_looked_last_ = has_looked_last_ || transport_.now() >= last_look();
        co_await look();
        between_looks_ = std::min(2 * between_looks_, kLongestBetweenLooks);
        next_regular_look_ = transport_.now() + between_looks_;
      }
      // Only once we have arrived, so that the other side of a dispute can see it too.
      if (our_expiration_) {
        if (const auto error = dispute_about_size()) co_return *error;
        if (const auto error = dispute_about_rank()) {
          // Arriving once more lets the other one find out too.
          static_cast<void>(co_await arrive());
          co_return *error;
        }
      }
      if (is_complete()) co_return take_values();
      if (deadline_.is_over()) co_return time_out(missing);
    }
  }

  /// An arrival counts even if its wait was given up, so one that was cut short is sent again.
  void finish_arriving() {
    if (our_expiration_) return;
    static_cast<void>(transport_.store({arrival({})}, {Deadline::kSingleTry, kFirstReplicas}));
  }

 private:
  struct Arrival {
    std::int64_t size = 0;
    Bytes peer;
    Value value;
    UnixTime expiration = 0;
  };

  Instant last_look() const {
    const Duration needed = std::max(kLeastTimeForLastLook, 4 * slowest_store_);
    return deadline_.end() - std::clamp(deadline_.timeout() / 2, Duration(), needed);
  }
  Instant next_look() const {
    return has_looked_last_ ? next_regular_look_ : std::min(next_regular_look_, last_look());
  }

  Write arrival(std::optional<UnixTime> expiration) const {
    return {.key = key_,
            .value = List{options_.size, bytes_of(transport_.self()), value_},
            .ttl = options_.ttl,
            .expiration = expiration,
            .subkey = options_.rank};
  }

  Task<StoreResult> store_arrival(std::optional<UnixTime> expiration) {
    const Instant began = transport_.now();
    auto storing = store_in_swarm(transport_, std::vector<Write>(1, arrival(expiration)),
                                  deadline_.step(), kFirstReplicas);
    auto results = co_await storing;
    slowest_store_ = std::max(slowest_store_, transport_.now() - began);
    co_return std::move(results[0]);
  }

  /// Fails only where another try cannot help.
  Task<Result<>> arrive() {
    StoreResult stored = co_await store_arrival(std::nullopt);
    if (is_outbid(stored)) {
      // By our own predecessor, whose clock was ahead or whose time to live was longer.
      co_await look();
      if (const auto old = arrivals_.find(options_.rank); old != arrivals_.end()) {
        stored = co_await store_arrival(old->second.expiration + 0.001);
      }
    }
    deadline_.note(stored.error);
    next_arrival_ = transport_.now() + (stored ? options_.ttl / 3 : 250ms);
    if (stored) our_expiration_ = stored.expiration;
    const bool is_hopeless = stored.error && !is_outbid(stored) &&
                             (is_final(*stored.error) || stored.error->code == ErrorCode::refused);
    if (is_hopeless) co_return *stored.error;
    co_return Result<>();
  }

  static bool is_outbid(const StoreResult& stored) {
    return !stored && std::ranges::any_of(stored.refusals, [](const Refusal& refusal) {
      return refusal.verdict == Verdict::superseded || refusal.verdict == Verdict::conflict ||
             refusal.verdict == Verdict::unexplained;
    });
  }

  /// Returns whether the key could be read.
  Task<bool> look() {
    auto reading = latest_in_swarm(transport_, key_, deadline_.step());
    const GetResult found = co_await reading;
    deadline_.note(found ? std::nullopt : std::optional(found.error()));
    if (!found) co_return false;
    for (const Item& item : found->items) note(item);
    if (!our_expiration_ || found->find(options_.rank) != nullptr) co_return true;
    // As it was, since a later one could replace a rival's arrival that this look has missed.
    const StoreResult restored = co_await store_arrival(our_expiration_);
    if (!restored && !is_outbid(restored)) next_arrival_ = {};
    co_return true;
  }

  void note(const Item& item) {
    const auto* rank = item.subkey.get_if<std::int64_t>();
    const auto fields = shaped<std::int64_t, Bytes, Value>(item.value);
    if (rank == nullptr || !fields) return;
    const auto& [size, peer, value] = *fields;
    if (*rank < 0 || *rank >= size) return;
    Arrival& arrival = arrivals_[*rank];
    if (item.expiration > arrival.expiration) arrival = {size, peer, value, item.expiration};
  }

  std::optional<Error> dispute_about_size() const {
    for (const auto& [rank, arrival] : arrivals_) {
      if (rank == options_.rank || arrival.size == options_.size) continue;
      return fail(ErrorCode::refused,
                  "members disagree on the size: rank {} says {}, and rank {} says {}",
                  options_.rank, options_.size, rank, arrival.size);
    }
    return std::nullopt;
  }

  std::optional<Error> dispute_about_rank() const {
    // One that came before us may be dead, but we know that we are not.
    const auto ours = arrivals_.find(options_.rank);
    if (ours == arrivals_.end() || !our_expiration_ ||
        ours->second.expiration <= *our_expiration_ ||
        ours->second.peer.str() == transport_.self().bytes()) {
      return std::nullopt;
    }
    return fail(ErrorCode::refused, "two live processes claim rank {}: {} and {}", options_.rank,
                transport_.self().to_string(), name_of(ours->second.peer));
  }

  bool is_complete() const {
    return our_expiration_ && std::cmp_equal(arrivals_.size(), options_.size);
  }

  std::vector<Value> take_values() {
    std::vector<Value> values;
    values.reserve(arrivals_.size());
    for (auto& [rank, arrival] : arrivals_) values.push_back(std::move(arrival.value));
    values[options_.rank] = value_;
    return values;
  }

  Error time_out(std::vector<std::int64_t>& missing) const {
    for (std::int64_t rank = 0; rank < options_.size; ++rank) {
      const bool is_there =
          rank == options_.rank ? our_expiration_.has_value() : arrivals_.contains(rank);
      if (!is_there) missing.push_back(rank);
    }
    return deadline_.timed_out(fmt::format("with {} of {} ranks; missing: {}",
                                           options_.size - std::ssize(missing), options_.size,
                                           as_ranges(missing)));
  }

  Transport& transport_;
  const BarrierOptions& options_;
  const Value& value_;
  const Id key_;
  Deadline deadline_;
  /// One that has expired stays, since that rank did enter the round.
  std::map<std::int64_t, Arrival> arrivals_;
  std::optional<UnixTime> our_expiration_;
  Instant next_arrival_;
  Duration between_looks_ = kFirstLook;
  Instant next_regular_look_ = transport_.now() + kFirstLook;
  Duration slowest_store_{};
  bool has_looked_last_ = false;
};

}  // namespace

Id key_of(const BarrierOptions& options) {
  // Rounds differ in the last bytes only, so all have the same holders and connections are reused.
  Id key = Id::of(List{"hivekad/barrier", options.job, options.name});
  for (std::size_t i = 0; i < sizeof options.round; ++i) {
    key.octets[Id::kSize - 1 - i] ^= static_cast<std::uint8_t>(options.round >> (8 * i));
  }
  return key;
}

Task<Result<std::vector<Value>>> enter_round(Transport& transport, BarrierOptions options,
                                             Value value, WaitOptions wait,
                                             std::vector<std::int64_t>& missing) {
  missing.clear();
  Round round(transport, options, value, wait);
  auto values = co_await round.run(missing);
  if (values) co_return values;
  if (values.error().code != ErrorCode::refused) round.finish_arriving();
  co_return values.error().within(
      fmt::format("barrier {}, round {}", quote(options.name), options.round));
}

}  // namespace hivekad::coordination
