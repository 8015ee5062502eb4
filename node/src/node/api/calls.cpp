#include "node/api/calls.hpp"

#include <algorithm>
#include <utility>

#include "dht/records/entry.hpp"
#include "node/api/records.hpp"

namespace hivekad::node {

void store(const Venue& venue, std::vector<Result<Record>> records, const StoreManyOptions& options,
           Done<std::vector<StoreResult>> done, Arrival arrival) {
  std::vector<StoreResult> results(records.size());
  std::vector<Record> sound;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (!records[i] || !venue) {
      results[i].error = records[i] ? venue.error() : records[i].error();
      if (records[i]) results[i].expiration = records[i]->ends();
    } else {
      sound.push_back(std::move(*records[i]));
    }
  }
  if (sound.empty()) return done(std::move(results));

  auto on_written = [results = std::move(results), done = std::move(done)](
                        const std::vector<dht::WriteOutcome>& outcomes) mutable {
    auto outcome = outcomes.begin();
    for (StoreResult& result : results) {
      if (!result.error) result = to_result(*outcome++);
    }
    done(std::move(results));
  };
  const std::size_t holders = options.max_replicas == 0 ? dht::kBucketSize : options.max_replicas;
  (*venue)->dht().write(std::move(sound), options.timeout, std::move(on_written),
                        {holders, arrival, options.replace});
}

void remove(const Venue& venue, const Id& key, const RemoveOptions& options,
            Done<StoreResult> done) {
  const auto record = venue ? to_record(key, {}, options.subkey, 0) : venue.error();
  if (!record) return done({.error = record.error()});
  auto on_removed = [done = std::move(done)](const std::vector<dht::WriteOutcome>& outcomes) {
    // The one that went worst stands for all.
    done(to_result(*std::ranges::min_element(outcomes, {}, [](const dht::WriteOutcome& outcome) {
      return outcome.error ? 0 : outcome.replicas;
    })));
  };
  (*venue)->dht().remove(key, record->subkey, options.timeout, std::move(on_removed));
}

void get(const Venue& venue, std::vector<Id> keys, const GetOptions& options,
         Done<std::vector<GetResult>> done) {
  auto plan = plan_of(options);
  if (!plan || !venue) {
    return done(std::vector<GetResult>(keys.size(), plan ? venue.error() : plan.error()));
  }
  if (options.trace) {
    // What it throws must not unwind through the DHT.
    plan->trace = [&loop = (*venue)->loop(), trace = options.trace](const Hop& hop) {
      loop.guard([&] { trace(hop); });
    };
  }
  auto on_read = [done = std::move(done)](std::vector<dht::ReadOutcome> outcomes) {
    std::vector<GetResult> results;
    results.reserve(outcomes.size());
    for (dht::ReadOutcome& outcome : outcomes) results.push_back(to_result(std::move(outcome)));
    done(std::move(results));
  };
  (*venue)->dht().read(std::move(keys), *plan, options.timeout, std::move(on_read));
}

void holders(const Venue& venue, const Id& key, Duration timeout,
             Done<Result<std::vector<Holder>>> done) {
  if (!venue) return done(venue.error());
  auto on_read = [runtime = *venue,
                  done = std::move(done)](std::vector<dht::ReadOutcome> outcomes) {
    dht::ReadOutcome& outcome = outcomes.front();
    if (outcome.versions.empty() && outcome.error) return done(*outcome.error);
    dht::keep_visible(outcome.records, outcome.time);
    std::vector<Holder> holders;
    for (auto& [contact, records] : outcome.versions) {
      if (records) dht::keep_visible(*records, outcome.time);
      const bool up_to_date = records && !records->empty() && *records == outcome.records;
      holders.push_back({runtime->describe(contact),
                         records ? to_found(*records) : GetResult(records.error()), up_to_date});
    }
    done(std::move(holders));
  };
  (*venue)->dht().read({key}, {.survey = true}, timeout, std::move(on_read));
}

void join(const Venue& venue, Duration timeout, Done<Result<>> done) {
  if (!venue) return done(venue.error());
  (*venue)->dht().join(timeout, std::move(done));
}

}  // namespace hivekad::node
