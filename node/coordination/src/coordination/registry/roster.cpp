#include "coordination/registry/roster.hpp"

#include <algorithm>

#include "coordination/registry/claim.hpp"
#include "coordination/shapes.hpp"
#include "coordination/waiting.hpp"

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;

/// A shutdown writes two records for each.
constexpr std::int64_t kMostDispatchers = 65'536;
constexpr Duration kLeastTtl = 100ms;
constexpr Duration kShutdownTtl = 24h;
constexpr std::size_t kLongestAddress = 4096;

}  // namespace

Result<> check(const RegistryOptions& options) {
  const auto& [name, dispatchers, workers, ttl] = options;
  if (name.empty()) return fail(ErrorCode::invalid_argument, "a registry needs a name");
  if (dispatchers < 1 || dispatchers > kMostDispatchers) {
    return fail(ErrorCode::invalid_argument, "dispatchers must be from 1 to {}, not {}",
                kMostDispatchers, dispatchers);
  }
  if (workers < dispatchers || workers % dispatchers != 0) {
    return fail(ErrorCode::invalid_argument,
                "workers must be a multiple of the {} dispatchers, and above zero, not {}",
                dispatchers, workers);
  }
  if (ttl < kLeastTtl) {
    return fail(ErrorCode::invalid_argument, "the time to live must be at least 0.1 s, not {:g} s",
                to_seconds(ttl));
  }
  return {};
}

Result<> Roster::register_dispatcher(std::int64_t id, const std::string& address,
                                     const WaitOptions& wait) {
  if (auto known = check_id(id); !known) return known;
  if (address.empty() || address.size() > kLongestAddress) {
    return named(fail(ErrorCode::invalid_argument, "an address must have 1 to {} bytes, not {}",
                      kLongestAddress, address.size()));
  }
  auto tenure = claim(board_, options_, id, address, wait);
  if (!tenure) return named(tenure.error());
  keep(id, std::nullopt, std::move(*tenure));
  return {};
}

Result<std::string> Roster::wait_for_dispatcher(std::int64_t id, const WaitOptions& wait) {
  if (const auto known = check_id(id); !known) return known.error();
  const auto entries = await(dispatcher_key(options_, id), wait, [&](const Entries& so_far) {
    return so_far.addresses(Standing::registered).empty()
               ? std::optional(fmt::format("dispatcher {}", id))
               : std::nullopt;
  });
  if (!entries) return entries.error();
  const auto addresses = entries->addresses(Standing::registered);
  if (addresses.size() == 1) return *addresses.begin();
  return named(fail(ErrorCode::refused,
                    "dispatcher {} is registered at both {} and {}, as after a partition", id,
                    quote(*addresses.begin()), quote(*addresses.rbegin())));
}

Result<> Roster::register_worker(std::int64_t dispatcher, std::int64_t worker,
                                 const WaitOptions& wait) {
  if (auto known = check_id(dispatcher); !known) return known;
  if (worker < 0) {
    return named(
        fail(ErrorCode::invalid_argument, "a worker's id must be 0 or more, not {}", worker));
  }
  const Id key = workers_key(options_, dispatcher);
  return persist(wait, fmt::format("registering worker {}", worker),
                 [&](Duration timeout) -> Result<> {
                   // Not the workers' key, which would take time in the square of their number.
                   const GetResult shutdown = board_.get_latest(shutdown_key(options_), timeout);
                   if (shutdown && shutdown->find(kShutdownSubkey) != nullptr) {
                     return Error{ErrorCode::closed, "it was shut down"};
                   }
                   auto tenure = board_.keep_alive(key, entry_of(options_, Standing::registered),
                                                   {options_.ttl, worker, timeout});
                   if (!tenure) return tenure.error();
                   keep(dispatcher, worker, std::move(*tenure));
                   return {};
                 });
}

Result<std::vector<std::int64_t>> Roster::wait_for_workers(std::int64_t dispatcher,
                                                           const WaitOptions& wait) {
  if (const auto known = check_id(dispatcher); !known) return known.error();
  const std::int64_t share = options_.workers / options_.dispatchers;
  const auto entries = await(workers_key(options_, dispatcher), wait, [&](const Entries& so_far) {
    return std::ssize(so_far.all()) < share
               ? std::optional(fmt::format("the workers of dispatcher {}, with {} of {}",
                                           dispatcher, so_far.all().size(), share))
               : std::nullopt;
  });
  if (!entries) return entries.error();
  std::vector<std::int64_t> ids;
  ids.reserve(entries->all().size());
  for (const auto& [id, entry] : entries->all()) ids.push_back(id);
  return ids;
}

Result<> Roster::shut_down(const WaitOptions& wait) {
  std::vector<Write> writes;
  const auto note_in = [&](const Id& key) {
    writes.push_back({key, true, kShutdownTtl, {}, kShutdownSubkey});
  };
  note_in(shutdown_key(options_));
  for (std::int64_t id = 0; id < options_.dispatchers; ++id) {
    note_in(dispatcher_key(options_, id));
    note_in(workers_key(options_, id));
  }
  return persist(wait, "shutting down", [&](Duration timeout) {
    const std::vector<StoreResult> results = board_.store(writes, {timeout});
    Result<> outcome;
    std::vector<Write> left;
    for (std::size_t i = 0; i < results.size(); ++i) {
      // Superseded, if another member shuts it down too.
      if (results[i] ||
          std::ranges::count(results[i].refusals, Verdict::superseded, &Refusal::verdict) != 0)
        continue;
      outcome = *results[i].error;
      left.push_back(std::move(writes[i]));
    }
    writes = std::move(left);
    return outcome;
  });
}

Result<> Roster::wait_for_shutdown(const WaitOptions& wait) {
  const Error end = await(shutdown_key(options_), wait, [](const Entries& /*so_far*/) {
                      return "the shutdown";
                    }).error();
  return end.code == ErrorCode::closed ? Result<>() : end;
}

Result<> Roster::check_id(std::int64_t dispatcher) const {
  if (dispatcher >= 0 && dispatcher < options_.dispatchers) return {};
  return named(fail(ErrorCode::invalid_argument, "a dispatcher's id must be from 0 to {}, not {}",
                    options_.dispatchers - 1, dispatcher));
}

Result<Entries> Roster::await(const Id& key, const WaitOptions& wait, const Lack& lack) {
  const Patience patience(board_, wait);
  const Board::Feed feed = board_.watch(key, 0);
  Entries entries;
  for (bool has_state = false;; has_state = true) {
    WaitOptions next = patience.until(patience.end());
    if (!has_state) next.timeout = std::max(next.timeout, patience.for_one_step());
    const auto changes = feed(next);
    if (!changes && changes.error().code != ErrorCode::timed_out) return named(changes.error());
    if (changes) {
      for (const Change& change : *changes) entries.apply(change);
    }
    if (const auto sound = entries.check(options_); !sound) return named(sound.error());
    const auto lacking = lack(entries);
    if (!lacking) return entries;
    if (changes && !patience.is_over()) continue;
    std::optional<Error> trouble;
    if (!changes && !has_state) trouble = {ErrorCode::unreachable, "no peer has answered"};
    return named(patience.timed_out("waiting for " + *lacking, trouble));
  }
}

Result<> Roster::persist(const WaitOptions& wait, const std::string& doing,
                         const std::function<Result<>(Duration timeout)>& step) {
  for (Patience patience(board_, wait);;) {
    const Result<> outcome = step(patience.for_one_step());
    if (outcome) return {};
    const Error& error = outcome.error();
    if (is_final(error) || error.code == ErrorCode::closed) return named(error);
    if (patience.is_over()) return named(patience.timed_out(doing, error));
    if (const auto paused = patience.back_off(); !paused) return named(paused.error());
  }
}

void Roster::keep(std::int64_t dispatcher, std::optional<std::int64_t> worker,
                  Board::Tenure tenure) {
  const std::lock_guard lock(mutex_);
  tenures_[{dispatcher, worker}] = std::move(tenure);
}

Error Roster::named(const Error& error) const {
  return error.within("registry " + quote(options_.name));
}

}  // namespace hivekad::coordination
