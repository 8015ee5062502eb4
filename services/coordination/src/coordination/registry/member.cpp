#include "coordination/registry/member.hpp"

#include <algorithm>

#include "coordination/registry/claim.hpp"

namespace hivekad::coordination {
namespace {

constexpr Duration kShutdownTtl = std::chrono::hours(24);
constexpr std::size_t kLongestAddress = 4096;

}  // namespace

Task<Result<>> Member::register_dispatcher(std::int64_t id, std::string address, WaitOptions wait) {
  if (auto known = check_id(id); !known) co_return known;
  if (address.empty() || address.size() > kLongestAddress) {
    co_return named(fail(ErrorCode::invalid_argument, "an address must have 1 to {} bytes, not {}",
                         kLongestAddress, address.size()));
  }
  auto claiming = claim(transport_, options_, id, address, wait);
  auto lease = co_await claiming;
  if (!lease) co_return named(lease.error());
  leases_[{id, std::nullopt}] = std::move(*lease);
  co_return Result<>();
}

Task<Result<std::string>> Member::wait_for_dispatcher(std::int64_t id, WaitOptions wait) {
  if (const auto known = check_id(id); !known) co_return known.error();
  auto waiting = await(dispatcher_key(options_, id), wait, [id](const Entries& so_far) {
    return so_far.addresses(ClaimState::registered).empty()
               ? std::optional(fmt::format("dispatcher {}", id))
               : std::nullopt;
  });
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
  auto registering = retry(wait, fmt::format("registering worker {}", worker),
                           std::bind_front(&Member::try_registering, this, dispatcher, worker));
  co_return co_await registering;
}

Task<Result<>> Member::try_registering(std::int64_t dispatcher, std::int64_t worker,
                                       CallOptions options) {
  const Instant end = transport_.now() + options.timeout;
  // Not the workers' key, which would take time in the square of their number.
  auto reading = latest_in_swarm(transport_, shutdown_key(options_), options);
  const GetResult shutdown = co_await reading;
  if (shutdown && shutdown->find(kShutdownSubkey) != nullptr) co_return was_shut_down();
  options.timeout = end - transport_.now();
  const Value entry = entry_of(options_, ClaimState::registered);
  auto leasing = lease_in_swarm(
      transport_, {workers_key(options_, dispatcher), entry, options_.ttl, {}, worker}, options);
  auto lease = co_await leasing;
  if (!lease) co_return lease.error();
  leases_[{dispatcher, worker}] = std::move(*lease);
  co_return Result<>();
}

Task<Result<std::vector<std::int64_t>>> Member::wait_for_workers(std::int64_t dispatcher,
                                                                 WaitOptions wait) {
  if (const auto known = check_id(dispatcher); !known) co_return known.error();
  const std::int64_t share = options_.workers / options_.dispatchers;
  auto waiting = await(workers_key(options_, dispatcher), wait, [=](const Entries& so_far) {
    return std::ssize(so_far.all()) < share
               ? std::optional(fmt::format("the workers of dispatcher {}, with {} of {}",
                                           dispatcher, so_far.all().size(), share))
               : std::nullopt;
  });
  const auto entries = co_await waiting;
  if (!entries) co_return entries.error();
  std::vector<std::int64_t> ids;
  ids.reserve(entries->all().size());
  for (const auto& [id, entry] : entries->all()) ids.push_back(id);
  co_return ids;
}

Task<Result<>> Member::shut_down(WaitOptions wait) {
  std::vector<Write> writes;
  const auto note_in = [&](const Id& key) {
    writes.push_back({key, true, kShutdownTtl, {}, kShutdownSubkey});
  };
  note_in(shutdown_key(options_));
  for (std::int64_t id = 0; id < options_.dispatchers; ++id) {
    note_in(dispatcher_key(options_, id));
    note_in(workers_key(options_, id));
  }
  auto storing =
      retry(wait, "shutting down", std::bind_front(&Member::try_storing, this, std::ref(writes)));
  co_return co_await storing;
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
  auto waiting = await(shutdown_key(options_), wait, [](const Entries&) { return "the shutdown"; });
  const auto end = co_await waiting;
  if (end.error().code != ErrorCode::closed) co_return end.error();
  co_return Result<>();
}

Result<> Member::check_id(std::int64_t dispatcher) const {
  if (dispatcher >= 0 && dispatcher < options_.dispatchers) return {};
  return named(fail(ErrorCode::invalid_argument, "a dispatcher's id must be from 0 to {}, not {}",
                    options_.dispatchers - 1, dispatcher));
}

Task<Result<Entries>> Member::await(Id key, WaitOptions wait, Missing missing) {
  Deadline deadline(transport_, wait);
  const Transport::Watch watch = transport_.watch(key, 0);
  Entries entries;
  for (bool has_state = false;; has_state = true) {
    WaitOptions next = deadline.until(deadline.end());
    if (!has_state) next.timeout = std::max(next.timeout, deadline.step().timeout);
    const auto changes = co_await watch(next);
    if (!changes && changes.error().code != ErrorCode::timed_out) co_return named(changes.error());
    if (changes) {
      for (const Change& change : *changes) entries.apply(change);
    }
    if (const auto sound = entries.check(options_); !sound) co_return named(sound.error());
    const auto lacking = missing(entries);
    if (!lacking) co_return entries;
    if (changes && !deadline.is_over()) continue;
    if (!changes && !has_state) deadline.note(fail(ErrorCode::unreachable, "no peer has answered"));
    co_return named(deadline.timed_out("waiting for " + *lacking));
  }
}

Task<Result<>> Member::retry(WaitOptions wait, std::string doing, Step step) {
  Deadline deadline(transport_, wait);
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
