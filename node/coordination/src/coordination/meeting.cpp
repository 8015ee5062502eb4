#include "coordination/meeting.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "coordination/shapes.hpp"
#include "coordination/waiting.hpp"

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kMostRanks = 1'000'000;
constexpr Duration kLeastTtl = 1s;
/// The watch is silent until all are there, so a rank that waits looks for disputes now and then.
constexpr Duration kFirstLook = 1s;
constexpr Duration kLongestBetweenLooks = 8s;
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

class Meeting {
 public:
  Meeting(Board& board, const BarrierOptions& options, const Value& value, const WaitOptions& wait)
      : board_(board),
        options_(options),
        value_(value),
        key_(key_of(options)),
        patience_(board, wait) {}

  Result<std::vector<Value>> attend(std::vector<std::int64_t>& missing) {
    const Board::Feed feed = board_.watch(key_, options_.size);
    Duration between_looks = kFirstLook;
    Instant next_look = board_.now() + between_looks;
    while (true) {
      if (board_.now() >= next_arrival_) {
        if (auto arrived = arrive(); !arrived) return arrived.error();
      }
      const auto changes = feed(patience_.until(std::min(next_look, next_arrival_)));
      if (changes) {
        for (const Change& change : *changes) {
          if (change.kind != Change::Kind::gone) note(change.item);
        }
      } else if (changes.error().code != ErrorCode::timed_out) {
        return changes.error();
      }

      const bool is_last_chance = patience_.is_over();
      if (!is_complete() && (is_last_chance || board_.now() >= next_look)) {
        look();
        between_looks = std::min(2 * between_looks, kLongestBetweenLooks);
        next_look = board_.now() + between_looks;
      }
      // Only once we have arrived, so that the other side of a dispute can see it too.
      if (const auto error = our_expiration_ ? dispute() : std::nullopt) return *error;
      if (is_complete()) return take_values();
      if (is_last_chance) return time_out(missing);
    }
  }

 private:
  struct Arrival {
    std::int64_t size = 0;
    Bytes peer;
    Value value;
    UnixTime expiration = 0;
  };

  StoreResult store_arrival(std::optional<UnixTime> expiration = {}) {
    const Write write{.key = key_,
                      .value = List{options_.size, bytes_of(board_.self()), value_},
                      .ttl = options_.ttl,
                      .expiration = expiration,
                      .subkey = options_.rank};
    return board_.store({write}, {patience_.for_one_step(), kFirstReplicas})[0];
  }

  /// Fails only where another try cannot help.
  Result<> arrive() {
    StoreResult stored = store_arrival();
    if (is_outbid(stored)) {
      // By our own predecessor, whose clock was ahead or whose time to live was longer.
      look();
      if (const auto old = arrivals_.find(options_.rank); old != arrivals_.end()) {
        stored = store_arrival(old->second.expiration + 0.001);
      }
    }
    trouble_ = stored.error;
    next_arrival_ = board_.now() + (stored ? options_.ttl / 3 : 250ms);
    if (stored) our_expiration_ = stored.expiration;
    const bool is_hopeless = !stored && !is_outbid(stored) &&
                             (is_final(*trouble_) || trouble_->code == ErrorCode::refused);
    return is_hopeless ? *trouble_ : Result<>();
  }

  static bool is_outbid(const StoreResult& stored) {
    return !stored && std::ranges::any_of(stored.refusals, [](const Refusal& refusal) {
      return refusal.verdict == Verdict::superseded || refusal.verdict == Verdict::conflict ||
             refusal.verdict == Verdict::unexplained;
    });
  }

  void look() {
    const GetResult found = board_.get_latest(key_, patience_.for_one_step());
    trouble_ = found ? std::nullopt : std::optional(found.error());
    if (!found) return;
    for (const Item& item : found->items) note(item);
    if (!our_expiration_ || found->find(options_.rank) != nullptr) return;
    // As it was, since a later one could replace a rival's arrival that this look has missed.
    const StoreResult restored = store_arrival(our_expiration_);
    if (!restored && !is_outbid(restored)) next_arrival_ = {};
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

  std::optional<Error> dispute() {
    for (const auto& [rank, arrival] : arrivals_) {
      if (rank == options_.rank || arrival.size == options_.size) continue;
      return fail(ErrorCode::refused,
                  "members disagree on the size: rank {} says {}, and rank {} says {}",
                  options_.rank, options_.size, rank, arrival.size);
    }
    // One that came before us may be dead, but we know that we are not.
    const auto ours = arrivals_.find(options_.rank);
    if (ours == arrivals_.end() || !our_expiration_ ||
        ours->second.expiration <= *our_expiration_ ||
        ours->second.peer.str() == board_.self().bytes()) {
      return std::nullopt;
    }
    const Error error = fail(ErrorCode::refused, "two live processes claim rank {}: {} and {}",
                             options_.rank, board_.self().to_string(), name_of(ours->second.peer));
    // Arriving once more lets the other one find out too.
    static_cast<void>(arrive());
    return error;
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
    return patience_.timed_out(
        fmt::format("with {} of {} ranks; missing: {}", options_.size - std::ssize(missing),
                    options_.size, as_ranges(missing)),
        trouble_);
  }

  Board& board_;
  const BarrierOptions& options_;
  const Value& value_;
  const Id key_;
  Patience patience_;
  /// One that has expired stays, since that rank did enter the round.
  std::map<std::int64_t, Arrival> arrivals_;
  std::optional<UnixTime> our_expiration_;
  Instant next_arrival_;
  std::optional<Error> trouble_;
};

}  // namespace

Result<> check(const BarrierOptions& options) {
  if (options.name.empty()) return fail(ErrorCode::invalid_argument, "a barrier needs a name");
  if (options.size < 1 || options.size > kMostRanks) {
    return fail(ErrorCode::invalid_argument, "the size must be from 1 to {}, not {}", kMostRanks,
                options.size);
  }
  if (options.rank < 0 || options.rank >= options.size) {
    return fail(ErrorCode::invalid_argument, "the rank must be from 0 to {}, not {}",
                options.size - 1, options.rank);
  }
  if (options.ttl < kLeastTtl) {
    return fail(ErrorCode::invalid_argument, "the time to live must be at least 1 s, not {:g} s",
                to_seconds(options.ttl));
  }
  return {};
}

Id key_of(const BarrierOptions& options) {
  // Rounds differ in the last bytes only, so all have the same holders and connections are reused.
  Id key = Id::of(List{"hivekad/barrier", options.job, options.name});
  for (std::size_t i = 0; i < sizeof options.round; ++i) {
    key.octets[Id::kSize - 1 - i] ^= static_cast<std::uint8_t>(options.round >> (8 * i));
  }
  return key;
}

Result<std::vector<Value>> meet(Board& board, const BarrierOptions& options, const Value& value,
                                const WaitOptions& wait, std::vector<std::int64_t>& missing) {
  missing.clear();
  auto values = Meeting(board, options, value, wait).attend(missing);
  if (values) return values;
  return values.error().within(
      fmt::format("barrier {}, round {}", quote(options.name), options.round));
}

}  // namespace hivekad::coordination
