#include "coordination/barrier/round.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "coordination/barrier/look_schedule.hpp"

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;

/// The least time between two arrivals, after a failure or in answer to a rank of another size.
constexpr Duration kBetweenArrivals = 250ms;
/// While a new run replaces a dead one's arrivals, each of them changes the digest. Confirmations
/// back off between these two pauses, so that not every rank answers every arrival.
constexpr Duration kFirstConfirmationPause = 10ms;
constexpr Duration kLongestConfirmationPause = 1s;
/// How long a rank waits for large values before it attends to the arrivals again.
constexpr Duration kFetchSlice = 250ms;

std::string name_of(const Bytes& peer) {
  const auto id = PeerId::from_bytes(peer.str());
  return id ? id->to_string() : "an unknown peer";
}

/// Keeps only an error that another try cannot cure.
Result<> if_hopeless(const Result<>& outcome) {
  const bool is_hopeless =
      !outcome && (is_final(outcome.error()) || outcome.error().code == ErrorCode::refused);
  return is_hopeless ? outcome : Result<>();
}

}  // namespace

Round::Round(Transport& transport, const BarrierOptions& options, std::uint64_t number,
             RankState state)
    : transport_(transport),
      options_(options),
      began_(transport.now()),
      state_(std::move(state)),
      number_(number),
      has_passed_previous_(state_.digest),
      key_(transport, options, number),
      must_read_first_(state_.expects_predecessor),
      may_be_outbid_unseen_(!must_read_first_),
      proposes_(!state_.digest) {}

void Round::bring(Value value) {
  value_ = std::move(value);
  has_arrived_ = false;
  next_arrival_ = {};
}

Task<Result<>> Round::run(Deadline& deadline, Mode mode) {
  mode_ = mode;
  LookSchedule looks(deadline, transport_.now());
  AdjustableWatch watch(transport_, key_.id());
  for (bool has_waited = false;; has_waited = true) {
    // The watch is set before each write, so that the two share their round trips.
    watch.await_subkeys(subkeys_to_await());
    if (const Result<> arrived = co_await arrive_if_due(deadline); !arrived) co_return arrived;
    if (settle()) co_return Result<>();
    if (needs_large_values() && deadline.allows_step()) {
      WaitOptions slice = deadline.until(
          std::min(transport_.now() + kFetchSlice, looks.next(key_.slowest_store())));
      if (deadline.is_over()) slice.timeout = deadline.step().timeout;
      static_cast<void>(co_await key_.fetch_large_values(slice));
    }
    watch.await_subkeys(subkeys_to_await());
    if (const Result<> written = co_await confirm_if_due(deadline); !written) co_return written;
    if (settle()) co_return Result<>();
    if (const auto error = dispute()) {
      // Arriving once more lets the other side find out too.
      if (is_waiting()) static_cast<void>(co_await arrive(deadline));
      co_return *error;
    }
    if (has_waited && deadline.is_over()) co_return Error{ErrorCode::timed_out, "timed out"};

    Instant wake = std::min(looks.next(key_.slowest_store()), next_arrival());
    if (digest_to_confirm()) wake = std::min(wake, next_confirmation_);
    if (needs_large_values()) wake = transport_.now();
    const WaitOptions wait = deadline.until(wake);
    const auto changes = co_await watch.next(wait);
    if (!changes && changes.error().code != ErrorCode::timed_out) co_return changes.error();
    for (std::size_t i = 0; changes && i < changes->size(); ++i) key_.apply((*changes)[i]);
    if (settle()) co_return Result<>();

    if (transport_.now() >= looks.next(key_.slowest_store()) && deadline.allows_step()) {
      looks.begin(transport_.now(), key_.slowest_store());
      static_cast<void>(co_await key_.read(deadline));
      if (looks.has_begun_last() && needs_large_values()) {
        static_cast<void>(co_await key_.read_large_values(deadline));
      }
      static_cast<void>(co_await confirm_in_previous_round(deadline));
      looks.end(transport_.now());
    }
  }
}

Task<bool> Round::look(Deadline& deadline) {
  static_cast<void>(co_await key_.read(deadline));
  co_return settle();
}

void Round::accept(std::vector<Value> values) {
  meeting_ = {state_.digest.value(), std::move(values)};
}

Task<Result<>> Round::arrive_if_due(Deadline& deadline) {
  if (is_waiting() && has_arrived_ && !holds_rank() &&
      std::exchange(may_be_outbid_unseen_, false)) {
    bring(value_);
  }
  if (transport_.now() < next_arrival() || !deadline.allows_step()) co_return Result<>();
  co_return if_hopeless(co_await arrive(deadline));
}

void Round::succeed_predecessor() {
  for (const auto& [digest, outcome] : arrivals().outcomes()) earlier_outcomes_.insert(digest);
  if (const Outcome* outcome =
          arrivals().outcome_to_resume(options_.rank, state_.run, options_.ttl)) {
    state_.life = outcome->occupants[options_.rank].life;
    state_.digest = outcome->digest;
    return;
  }
  const Arrival* old = arrivals().find(options_.rank);
  const auto claim = arrivals().claim_of(options_.rank);
  // The others may have left on the strength of its claim, and will not confirm a new life.
  state_.expects_predecessor = claim && state_.run.resumes(old->run) &&
                               old->size == options_.size && !arrivals().is_spent(options_.rank);
  if (state_.expects_predecessor) {
    state_.life = old->life;
    state_.digest = claim;
    passed_ = old->passed;
    proposes_ = true;
  } else {
    passed_ = arrivals().passed_by(options_.rank);
  }
}

Arrival Round::arrival_with(std::optional<Value> value) const {
  return {.size = options_.size,
          .peer = bytes_of(transport_.self()),
          .value = std::move(value),
          .life = state_.life,
          .digest = state_.digest,
          .run = state_.run,
          .can_offer = state_.can_offer,
          .gatherer = state_.gatherer};
}

Task<Result<>> Round::arrive(Deadline& deadline) {
  const bool is_large = !is_small(value_, options_.size);
  Result<> outcome;
  if (must_read_first_) {
    outcome = co_await key_.read(deadline);
    // A read can miss records while holders are dying, and to overwrite the predecessor unseen
    // would shut a restarted rank out of this round for good.
    if (outcome && state_.run.restarts > 0 && !arrivals().is_complete()) {
      outcome = co_await key_.read(deadline);
    }
    if (outcome) succeed_predecessor();
    must_read_first_ = !outcome;
  }
  if (outcome) {
    answered_lives_ = arrivals().lives_of_other_sizes();
    Arrival arrival = arrival_with(is_large ? std::nullopt : std::optional(value_));
    // A renewal repeats our confirmation, which will expire before it.
    arrival.digest = meeting_ ? meeting_->digest : state_.digest;
    arrival.passed = passed_;
    auto writing = key_.write(options_.rank, arrival.encode(), deadline);
    outcome = co_await writing;
  }
  if (outcome && is_large) {
    auto writing = key_.write_large_value(options_.rank, {state_.life, value_}, deadline);
    outcome = co_await writing;
  }
  has_arrived_ = has_arrived_ || outcome;
  last_arrival_ = transport_.now();
  next_arrival_ = last_arrival_ + (outcome ? options_.ttl / 3 : kBetweenArrivals);
  co_return outcome;
}

Instant Round::next_arrival() const {
  if (!is_waiting()) return has_arrived_ ? Instant::max() : next_arrival_;
  // A rank of another size takes us for an earlier run until it sees our arrival change.
  const bool owes_answer = arrivals().lives_of_other_sizes() > answered_lives_;
  return owes_answer ? std::min(next_arrival_, last_arrival_ + kBetweenArrivals) : next_arrival_;
}

bool Round::holds_rank() const {
  return has_arrived_ && arrivals().find(options_.rank)->life == state_.life;
}

/// Not while an earlier meeting's arrivals are being replaced, since their values would come too.
bool Round::needs_large_values() const {
  return holds_rank() && arrivals().lacks_values() && arrivals().digest() &&
         (arrivals().is_spent(options_.rank) || !arrivals().is_any_spent());
}

std::optional<Digest> Round::present_digest() const {
  return holds_rank() && !arrivals().lacks_values() ? arrivals().digest() : std::nullopt;
}

Round::Meeting Round::meeting_of(Digest present) const {
  return {present, arrivals().values(), arrivals().company_of(options_.rank)};
}

std::optional<Digest> Round::digest_to_confirm() const {
  const auto present = present_digest();
  if (!present || arrivals().claim_of(options_.rank) == present) return std::nullopt;
  // Our meeting was complete, but a successor overwrote a value before we had read it.
  if (arrivals().is_spent(options_.rank)) return present;
  if (arrivals().is_any_spent()) return std::nullopt;
  return proposes_ || arrivals().is_claimed(*present) ? present : std::nullopt;
}

Task<Result<>> Round::confirm_if_due(Deadline& deadline) {
  const auto digest = digest_to_confirm();
  if (!digest || transport_.now() < next_confirmation_ || !deadline.allows_step()) {
    co_return Result<>();
  }
  // Before the write, which may reach the holders even if it seems to fail.
  meeting_ = meeting_of(*digest);
  proposes_ = true;
  const Confirmation confirmation{state_.life, *digest};
  auto writing =
      key_.write(Confirmation::subkey_of(options_.rank), confirmation.encode(), deadline);
  const Result<> outcome = co_await writing;
  next_confirmation_ = transport_.now() + back_off(++confirmations_, kFirstConfirmationPause,
                                                   kLongestConfirmationPause, transport_.random());
  co_return if_hopeless(outcome);
}

/// This round may be waiting for a rank that was restarted with a new life, and repeats the
/// previous round. It cannot pass that one until we have confirmed its life there.
Task<Result<>> Round::confirm_in_previous_round(Deadline& deadline) {
  const bool is_overdue = transport_.now() >= began_ + LookSchedule::kFirstLook;
  if (!has_passed_previous_ || !is_waiting() || !is_overdue || !deadline.allows_step() ||
      settle()) {
    co_return Result<>();
  }
  RoundKey& previous =
      previous_key_ ? *previous_key_ : previous_key_.emplace(transport_, options_, number_ - 1);
  // An outcome is of no use to a new life, which needs the arrivals that the gatherer spared us.
  if (state_.unstored_value) {
    auto writing =
        previous.write(options_.rank, arrival_with(state_.unstored_value).encode(), deadline);
    if (const Result<> written = co_await writing; !written) co_return written;
    state_.unstored_value.reset();
  }
  if (const Result<> read = co_await previous.read(deadline); !read) co_return read;
  const auto present = previous.arrivals().digest();
  if (!present || previous.arrivals().find(options_.rank)->life != state_.life ||
      previous.arrivals().claim_of(options_.rank) == present) {
    co_return Result<>();
  }
  // If this round is complete, the new life has passed it, and is starting the barrier afresh.
  if (const Result<> read = co_await key_.read(deadline); !read || settle()) co_return read;
  const Confirmation confirmation{state_.life, *present};
  auto writing =
      previous.write(Confirmation::subkey_of(options_.rank), confirmation.encode(), deadline);
  co_return co_await writing;
}

/// A watch with a threshold costs one message, and one without costs one for each write. So it
/// waits for all arrivals, then for all confirmations, and follows each write only if old records
/// have made those counts meaningless.
std::size_t Round::subkeys_to_await() const {
  const auto size = static_cast<std::size_t>(options_.size);
  if (arrivals().lives_of_other_sizes() > 0) return 0;
  if (arrivals().subkeys() < size) return size;
  const bool awaits_confirmations = arrivals().subkeys() < 2 * size &&
                                    arrivals().must_all_confirm() && arrivals().digest() &&
                                    !arrivals().is_any_spent();
  return awaits_confirmations ? 2 * size : 0;
}

/// Returns whether this rank may leave, and if so leaves the outcome in `meeting_`.
bool Round::settle() {
  if (const auto& outcomes = arrivals().outcomes();
      state_.digest && outcomes.contains(*state_.digest)) {
    accept(outcomes.at(*state_.digest).values);
    return true;
  }
  if (!has_arrived_) return false;
  const auto present = present_digest();
  if (present && arrivals().claim_of(options_.rank) == present) {
    const bool is_complete = arrivals().is_complete();
    if (is_complete || !meeting_) meeting_ = meeting_of(*present);
    if (is_complete) return true;
  }
  return meeting_ && arrivals().was_agreed(meeting_->digest);
}

/// The peer of another process with our rank. One that came before us may be dead, but one that
/// came after us is not, and neither are we.
const Bytes* Round::rival() const {
  if (!holds_rank()) return &arrivals().find(options_.rank)->peer;
  const UnixTime arrived_at = arrivals().expiration_of(options_.rank) - to_seconds(options_.ttl);
  for (const auto& [digest, outcome] : arrivals().outcomes()) {
    if (!state_.digest && !earlier_outcomes_.contains(digest) && outcome.stored_at > arrived_at) {
      return &outcome.occupants[options_.rank].peer;
    }
  }
  return nullptr;
}

std::optional<Error> Round::dispute() const {
  // Only once we have arrived, so that the other side of a dispute can see it too.
  if (!has_arrived_) return std::nullopt;
  if (const Bytes* peer = rival()) {
    return fail(ErrorCode::refused, "two live processes claim rank {}: {} and {}", options_.rank,
                transport_.self().to_string(), name_of(*peer));
  }
  const auto other = arrivals().live_rank_of_other_size();
  if (!other) return std::nullopt;
  return fail(ErrorCode::refused,
              "members disagree on the size: rank {} says {}, and rank {} says {}", options_.rank,
              options_.size, *other, arrivals().find(*other)->size);
}

std::vector<std::int64_t> Round::missing() const {
  std::vector<std::int64_t> missing = arrivals().missing_for(options_.rank);
  // If all others are there, it is our own confirmation that could not be stored.
  if (!has_arrived_ || missing.empty()) {
    missing.insert(std::ranges::lower_bound(missing, options_.rank), options_.rank);
  }
  return missing;
}

Task<Result<>> Round::note_leaving(Deadline& deadline) {
  if (confirmations_ == 0 || !deadline.allows_step()) co_return Result<>();
  const Confirmation confirmation{state_.life, meeting_.value().digest, true};
  auto writing =
      key_.write(Confirmation::subkey_of(options_.rank), confirmation.encode(), deadline);
  co_return co_await writing;
}

std::vector<Value> Round::take_values() {
  std::vector<Value> values = std::move(meeting_.value().values);
  values[options_.rank] = value_;
  return values;
}

RankState Round::next_state() const {
  RankState next = state_;
  next.digest = meeting_.value().digest;
  next.unstored_value = has_arrived_ ? std::nullopt : std::optional(value_);
  return next;
}

}  // namespace hivekad::coordination
