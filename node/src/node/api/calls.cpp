#include "node/api/calls.hpp"

#include <algorithm>
#include <utility>

#include "dht/records/entry.hpp"
#include "node/api/records.hpp"

namespace hivekad::node {
namespace {

Result<std::vector<Holder>> holders_in(Runtime& runtime, dht::ReadOutcome outcome) {
  if (outcome.versions.empty() && outcome.error) return *outcome.error;
  dht::keep_visible(outcome.records, outcome.time);
  std::vector<Holder> holders;
  for (auto& [contact, records] : outcome.versions) {
    if (records) dht::keep_visible(*records, outcome.time);
    const bool up_to_date = records && !records->empty() && *records == outcome.records;
    holders.push_back({runtime.describe(contact),
                       records ? to_found(*records) : GetResult(records.error()), up_to_date});
  }
  return holders;
}

}  // namespace

Call<std::vector<StoreResult>> storing(std::vector<Result<Record>> records,
                                       const StoreManyOptions& options, Arrival arrival) {
  return [records = std::move(records), options, arrival](const RuntimeOrError& runtime,
                                                          auto done) mutable {
    std::vector<StoreResult> results(records.size());
    std::vector<Record> sound;
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (!records[i] || !runtime) {
        results[i].error = records[i] ? runtime.error() : records[i].error();
        if (records[i]) results[i].expiration = records[i]->ends();
      } else {
        sound.push_back(std::move(*records[i]));
      }
    }
    if (sound.empty()) return done(std::move(results));

    const dht::StorePlan plan{options.max_replicas == 0 ? dht::kBucketSize : options.max_replicas,
                              arrival, options.replace,
                              stop_on_loop(**runtime, options.stop, done)};
    auto on_written = [results = std::move(results), done = std::move(done)](
                          const std::vector<dht::WriteOutcome>& outcomes) mutable {
      auto outcome = outcomes.begin();
      for (StoreResult& result : results) {
        if (!result.error) result = to_result(*outcome++);
      }
      done(std::move(results));
    };
    (*runtime)->dht().write(std::move(sound), options.timeout, std::move(on_written), plan);
  };
}

Call<StoreResult> removing(const Id& key, const RemoveOptions& options) {
  return [key, options](const RuntimeOrError& runtime, Callback<StoreResult> done) {
    const auto record = runtime ? to_record(key, {}, options.subkey, 0) : runtime.error();
    if (!record) return done({.error = record.error()});
    const std::stop_token stop = stop_on_loop(**runtime, options.stop, done);
    auto on_removed = [done = std::move(done)](const std::vector<dht::WriteOutcome>& outcomes) {
      // The one that went worst stands for all.
      done(to_result(*std::ranges::min_element(outcomes, {}, [](const dht::WriteOutcome& outcome) {
        return outcome.error ? 0 : outcome.replicas;
      })));
    };
    (*runtime)->dht().remove(key, record->subkey, options.timeout, std::move(on_removed), stop);
  };
}

Call<std::vector<dht::ReadOutcome>> reading(std::vector<Id> keys, const GetOptions& options) {
  return [keys = std::move(keys), options](const RuntimeOrError& runtime, auto done) mutable {
    auto plan = plan_of(options);
    if (!plan || !runtime) {
      dht::ReadOutcome failure;
      failure.error = plan ? runtime.error() : plan.error();
      return done(std::vector(keys.size(), failure));
    }
    plan->stop = stop_on_loop(**runtime, options.stop, done);
    if (options.trace) {
      // What it throws must not unwind through the DHT.
      plan->trace = [&loop = (*runtime)->loop(), trace = options.trace](const Hop& hop) {
        loop.guard([&] { trace(hop); });
      };
    }
    (*runtime)->dht().read(std::move(keys), *plan, options.timeout, std::move(done));
  };
}

Call<std::vector<GetResult>> getting(std::vector<Id> keys, const GetOptions& options) {
  return then(reading(std::move(keys), options), [](std::vector<dht::ReadOutcome> outcomes) {
    std::vector<GetResult> results;
    results.reserve(outcomes.size());
    for (dht::ReadOutcome& outcome : outcomes) results.push_back(to_result(std::move(outcome)));
    return results;
  });
}

Call<Result<std::vector<Holder>>> surveying(const Id& key, const CallOptions& options) {
  return [key, options](const RuntimeOrError& runtime, auto done) {
    if (!runtime) return done(runtime.error());
    const dht::ReadPlan plan{.survey = true, .stop = stop_on_loop(**runtime, options.stop, done)};
    auto on_read = [node = *runtime, done = std::move(done)](std::vector<dht::ReadOutcome> found) {
      done(holders_in(*node, std::move(found.front())));
    };
    (*runtime)->dht().read({key}, plan, options.timeout, std::move(on_read));
  };
}

Call<Result<>> joining(const CallOptions& options) {
  // The DHT keeps the deadline, since it knows what each seed has said by then.
  return operation<void>(kForever, options.stop,
                         [timeout = options.timeout](Runtime& runtime, const auto& waiting) {
                           runtime.join(timeout, net::finisher_of(waiting));
                         });
}

}  // namespace hivekad::node
