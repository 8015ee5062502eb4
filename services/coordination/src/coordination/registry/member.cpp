#include "coordination/registry/member.hpp"

#include <algorithm>

#include "coordination/registry/claim.hpp"

namespace hivekad::coordination {
namespace {

constexpr Duration kShutdownTtl = std::chrono::hours(24);
/// Outlasts the notes in the epoch's own keys, which would close the epoch when it is used again.
constexpr Duration kEndedEpochTtl = kShutdownTtl + std::chrono::hours(1);
constexpr std::size_t kLongestAddress = 4096;

}  // namespace

Task<Result<>> Member::start(WaitOptions wait) {
  Deadline deadline(transport_, wait);
  if (const Result<> found = co_await find_epoch(deadline); !found) co_return found.error();
  if (!last_shutdown_) co_return Result<>();
  auto keeping = retry(deadline, "renewing the last shutdown",
                       std::bind_front(&Member::try_keeping_epoch, this, *last_shutdown_));
  co_return co_await keeping;
}

Task<Result<>> Member::find_epoch(Deadline& deadline) {
  if (knows_epoch_) co_return Result<>();
  auto finding = retry(deadline, "looking for earlier shutdowns",
                       std::bind_front(&Member::try_finding_epoch, this));
  co_return co_await finding;
}

Task<Result<>> Member::try_finding_epoch(CallOptions options) {
  auto reading = latest_in_swarm(transport_, shutdown_key(options_), options);
  const GetResult ended = co_await reading;
  // Several calls may be reading, and the first answer holds for all.
  if (knows_epoch_) co_return Result<>();
  if (!ended) co_return ended.error();
  knows_epoch_ = true;
  for (const Item& item : ended->items) {
    const auto* epoch = item.subkey.get_if<std::int64_t>();
    if (epoch == nullptr || *epoch < membership_.epoch || *epoch == INT64_MAX) continue;
    // A rank that starts late or restarts still belongs to the epoch that its own run has ended.
    const bool is_ours = !membership_.run.empty() && item.value == Value(membership_.run);
    membership_.epoch = is_ours ? *epoch : *epoch + 1;
    last_shutdown_ = {shutdown_key(options_), item.value, kEndedEpochTtl, {}, *epoch};
  }
  co_return Result<>();
}

Task<Result<>> Member::try_keeping_epoch(Write last_shutdown, CallOptions options) {
  auto leasing = lease_in_swarm(transport_, std::move(last_shutdown), options);
  auto lease = co_await leasing;
  if (!lease) co_return lease.error();
  last_shutdown_lease_ = std::move(*lease);
  co_return Result<>();
}

Task<Result<>> Member::register_dispatcher(std::int64_t id, std::string address, WaitOptions wait) {
  if (auto known = check_id(id); !known) co_return known;
  if (address.empty() || address.size() > kLongestAddress) {
    co_return named(fail(ErrorCode::invalid_argument, "an address must have 1 to {} bytes, not {}",
                         kLongestAddress, address.size()));
  }
  Deadline deadline(transport_, wait);
  if (const Result<> found = co_await find_epoch(deadline); !found) co_return found.error();
  auto claiming = claim(transport_, membership_, id, address, deadline);
  auto lease = co_await claiming;
  if (!lease) co_return named(lease.error());
  leases_[{id, std::nullopt}] = std::move(*lease);
  co_return Result<>();
}

Task<Result<std::string>> Member::wait_for_dispatcher(std::int64_t id, WaitOptions wait) {
  if (const auto known = check_id(id); !known) co_return known.error();
  Deadline deadline(transport_, wait);
  if (const Result<> found = co_await find_epoch(deadline); !found) co_return found.error();
  const auto missing = [id](const Entries& so_far) {
    return so_far.addresses(ClaimState::registered).empty()
               ? std::optional(fmt::format("dispatcher {}", id))
               : std::nullopt;
  };
  auto waiting = await(dispatcher_key(membership_, id), Entries(membership_), deadline, missing);
  const auto entries = co_await waiting;
  if (!entries) co_return entries.error();
  const auto addresses = entries->addresses(ClaimState::registered);
  if (addresses.size() == 1) co_return *addresses.begin();
  co_return named(fail(ErrorCode::refused,
                       "dispatcher {} is registered at both {} and {}, as after a partition", id,
                       quote(*addresses.begin()), quote(*addresses.rbegin())));
}

Task<Result<>> Member::register_worker(std::int64_t dispatcher, std::int64_t worker,
                                       WaitOptions wait) {
  if (auto known = check_id(dispatcher); !known) co_return known;
  if (worker < 0) {
    co_return named(
        fail(ErrorCode::invalid_argument, "a worker's id must be 0 or more, not {}", worker));
  }
  Deadline deadline(transport_, wait);
  if (const Result<> found = co_await find_epoch(deadline); !found) co_return found.error();
  auto registering = retry(deadline, fmt::format("registering worker {}", worker),
                           std::bind_front(&Member::try_registering, this, dispatcher, worker));
  co_return co_await registering;
}

Task<Result<>> Member::try_registering(std::int64_t dispatcher, std::int64_t worker,
                                       CallOptions options) {
  const Instant end = transport_.now() + options.timeout;
  // Not the workers' key, which would take time in the square of their number.
  auto reading = latest_in_swarm(transport_, shutdown_key(options_), options);
  const GetResult shutdown = co_await reading;
  if (shutdown && shutdown->find(membership_.epoch) != nullptr) co_return was_shut_down();
  options.timeout = end - transport_.now();
  const Value entry = entry_of(membership_, ClaimState::registered);
  auto leasing = lease_in_swarm(
      transport_, {workers_key(membership_, dispatcher), entry, options_.ttl, {}, worker}, options);
  auto lease = co_await leasing;
  if (!lease) co_return lease.error();
  leases_[{dispatcher, worker}] = std::move(*lease);
  co_return Result<>();
}

Task<Result<std::vector<std::int64_t>>> Member::wait_for_workers(std::int64_t dispatcher,
                                                                 WaitOptions wait) {
  if (const auto known = check_id(dispatcher); !known) co_return known.error();
  Deadline deadline(transport_, wait);
  if (const Result<> found = co_await find_epoch(deadline); !found) co_return found.error();
  const std::int64_t share = options_.workers / options_.dispatchers;
  const auto missing = [=](const Entries& so_far) {
    const std::int64_t count = std::ssize(so_far.current());
    return count < share ? std::optional(fmt::format("the workers of dispatcher {}, with {} of {}",
                                                     dispatcher, count, share))
                         : std::nullopt;
  };
  auto waiting =
      await(workers_key(membership_, dispatcher), Entries(membership_), deadline, missing);
  const auto entries = co_await waiting;
  if (!entries) co_return entries.error();
  std::vector<std::int64_t> ids;
  ids.reserve(share);
  for (const auto& [id, entry] : entries->current()) ids.push_back(id);
  co_return ids;
}

Task<Result<>> Member::shut_down(WaitOptions wait) {
  Deadline deadline(transport_, wait);
  if (const Result<> found = co_await find_epoch(deadline); !found) co_return found.error();
  std::vector<Write> writes;
  const Step store_writes = std::bind_front(&Member::try_storing, this, std::ref(writes));
  // This comes first, so that a member which has seen the shutdown can begin the next epoch.
  writes.push_back(
      {shutdown_key(options_), membership_.run, kEndedEpochTtl, {}, membership_.epoch});
  auto ending = retry(deadline, "shutting down", store_writes);
  if (const Result<> ended = co_await ending; !ended) co_return ended;

  const auto note_in = [&](const Id& key) {
    writes.push_back({key, true, kShutdownTtl, {}, kShutdownSubkey});
  };
  for (std::int64_t id = 0; id < options_.dispatchers; ++id) {
    note_in(dispatcher_key(membership_, id));
    note_in(workers_key(membership_, id));
  }
  auto noting = retry(deadline, "shutting down", store_writes);
  co_return co_await noting;
}

Task<Result<>> Member::try_storing(std::vector<Write>& writes, CallOptions options) {
  auto storing = store_in_swarm(transport_, writes, options);
  const std::vector<StoreResult> results = co_await storing;
  Result<> outcome;
  std::vector<Write> left;
  for (std::size_t i = 0; i < results.size(); ++i) {
    // It is superseded if another member shuts the registry down too.
    const StoreResult& result = results[i];
    if (result || std::ranges::count(result.refusals, Verdict::superseded, &Refusal::verdict) != 0)
      continue;
    outcome = *result.error;
    left.push_back(std::move(writes[i]));
  }
  writes = std::move(left);
  co_return outcome;
}

Task<Result<>> Member::wait_for_shutdown(WaitOptions wait) {
  Deadline deadline(transport_, wait);
  if (const Result<> found = co_await find_epoch(deadline); !found) co_return found.error();
  auto waiting = await(shutdown_key(options_), Entries(membership_, membership_.epoch), deadline,
                       [](const Entries&) { return "the shutdown"; });
  const auto end = co_await waiting;
  if (end.error().code != ErrorCode::closed) co_return end.error();
  co_return Result<>();
}

Result<> Member::check_id(std::int64_t dispatcher) const {
  if (dispatcher >= 0 && dispatcher < options_.dispatchers) return {};
  return named(fail(ErrorCode::invalid_argument, "a dispatcher's id must be from 0 to {}, not {}",
                    options_.dispatchers - 1, dispatcher));
}

Task<Result<Entries>> Member::await(Id key, Entries entries, Deadline& deadline, Missing missing) {
  const Transport::Watch watch = transport_.watch(key, 0);
  for (bool has_state = false;; has_state = true) {
    WaitOptions next = deadline.until(deadline.end());
    if (!has_state) next.timeout = std::max(next.timeout, deadline.step().timeout);
    const auto changes = co_await watch(next);
    if (!changes && changes.error().code != ErrorCode::timed_out) co_return named(changes.error());
    if (changes) {
      for (const Change& change : *changes) entries.apply(change);
    }
    if (const auto sound = entries.check(); !sound) co_return named(sound.error());
    const auto lacking = missing(entries);
    if (!lacking) co_return entries;
    if (changes && !deadline.is_over()) continue;
    if (!changes && !has_state) deadline.note(fail(ErrorCode::unreachable, "no peer has answered"));
    co_return named(deadline.timed_out("waiting for " + *lacking));
  }
}

Task<Result<>> Member::retry(Deadline& deadline, std::string doing, Step step) {
  do {
    auto trying = step(deadline.step());
    Result<> outcome = co_await trying;
    if (outcome) co_return outcome;
    const Error error = outcome.error();
    if (is_final(error) || error.code == ErrorCode::closed) co_return named(error);
    deadline.note(error);
    outcome = co_await deadline.back_off();
    if (!outcome) co_return named(outcome.error());
  } while (!deadline.is_over());
  co_return named(deadline.timed_out(doing));
}

Error Member::named(const Error& error) const {
  return error.within("registry " + quote(options_.name));
}

}  // namespace hivekad::coordination
