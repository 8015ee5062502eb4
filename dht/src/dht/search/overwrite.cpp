#include "dht/search/overwrite.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <memory>
#include <numeric>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/records/outrank.hpp"
#include "dht/search/query.hpp"
#include "dht/search/read.hpp"

namespace hivekad::dht {
namespace {

/// Each further one means that another writer got in between a read and its write.
constexpr unsigned kMaxWrites = 8;

std::string describe(const Obstacle& obstacle, const Record& record, UnixTime now) {
  // Later times have no date, and no holder takes them.
  const auto seconds = static_cast<std::time_t>(std::min(obstacle.ends, 2e11));
  std::tm parts{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "%F %T", gmtime_r(&seconds, &parts));
  return fmt::format(
      "{}, and lives until {} UTC, for {:.0f} s more; to overwrite it, ask for replace (--replace)",
      explain({obstacle.ends > record.ends() ? Verdict::superseded : Verdict::conflict}),
      date.data(), std::max(obstacle.ends - now, 0.0));
}

/// Whether a read has to show what is in the record's way.
bool needs_a_look(const WriteOutcome& outcome) {
  return outcome.is_defeated() || (!outcome.error && !outcome.is_witnessed);
}

/// Reads the records that beat ours and writes ours again, until each has won or has lost for good.
/// It is owned by the query that it is waiting for.
class Overwrite : public std::enable_shared_from_this<Overwrite> {
 public:
  /// A record that has yet to be written has an outcome with no replicas and no refusals.
  Overwrite(Queries& queries, std::vector<WriteOutcome> outcomes, const StorePlan& plan,
            Instant began, Duration timeout, WriteHandler done)
      : queries_(queries),
        context_(queries.context),
        outcomes_(std::move(outcomes)),
        plan_(plan),
        began_(began),
        timeout_(timeout),
        done_(std::move(done)) {}

  void read_all() { read_obstacles(everything()); }
  void write_all() { write(everything()); }

  void read_where_needed(std::vector<std::size_t> indexes) {
    std::erase_if(indexes, [&](std::size_t index) { return !needs_a_look(outcomes_[index]); });
    const bool is_over = indexes.empty() || writes_ == kMaxWrites ||
                         time_left() <= Duration::zero() || queries_.is_aborting();
    is_over ? done_(std::move(outcomes_)) : read_obstacles(std::move(indexes));
  }

  std::vector<std::size_t> everything() const {
    std::vector<std::size_t> indexes(outcomes_.size());
    std::iota(indexes.begin(), indexes.end(), 0);
    return indexes;
  }

 private:
  Duration time_left() const { return timeout_ - (context_.environment.now() - began_); }

  void read_obstacles(std::vector<std::size_t> indexes) {
    ReadPlan plan = kLatest;
    plan.is_strict = true;
    plan.repairs = false;
    plan.stop = plan_.stop;
    std::vector<Id> keys;
    for (const std::size_t index : indexes) {
      const Record& record = outcomes_[index].record;
      keys.push_back(record.key);
      plan.slices.push_back({record.is_plain() ? "" : record.subkey});
    }
    read(queries_, std::move(keys), plan, time_left(),
         [self = shared_from_this(), indexes = std::move(indexes)](std::vector<ReadOutcome> found) {
           std::vector<std::size_t> to_write;
           for (std::size_t i = 0; i < indexes.size(); ++i) {
             if (self->prepare(self->outcomes_[indexes[i]], std::move(found[i]))) {
               to_write.push_back(indexes[i]);
             }
           }
           self->write(std::move(to_write));
         });
  }

  /// Returns whether the record is now to be written. If not, the outcome is final.
  bool prepare(WriteOutcome& outcome, ReadOutcome found) const {
    const bool was_written = outcome.is_defeated() || outcome.replicas > 0;
    // A node without peers stores its own copy, as it does for any write.
    if (found.error && found.error->code != ErrorCode::not_found && !found.is_alone) {
      if (!outcome.is_defeated()) outcome.error = std::move(found.error);
      return false;
    }
    Record& record = outcome.record;
    const UnixTime now = context_.environment.unix_now();
    const auto obstacle = obstacle_to(record, Entry(std::move(found.records)));
    // A record that has expired is left for RecordFilter to refuse.
    if (!obstacle || (record.ends() <= now && !record.is_removal())) return !was_written;
    if (!plan_.replace && !obstacle->yields_to(record)) {
      outcome.error = Error{ErrorCode::refused, describe(*obstacle, record, now)};
      return false;
    }
    auto stronger = context_.config.sign(outranking(record, obstacle->expiration));
    if (stronger) {
      record = std::move(*stronger);
    } else {
      outcome.error = stronger.error();
    }
    return static_cast<bool>(stronger);
  }

  void write(std::vector<std::size_t> indexes) {
    if (indexes.empty()) return done_(std::move(outcomes_));
    std::vector<Record> records;
    records.reserve(indexes.size());
    for (const std::size_t index : indexes) records.push_back(std::move(outcomes_[index].record));
    ++writes_;
    auto on_written = [self = shared_from_this(),
                       indexes = std::move(indexes)](std::vector<WriteOutcome> written) {
      for (std::size_t i = 0; i < indexes.size(); ++i) {
        self->outcomes_[indexes[i]] = std::move(written[i]);
      }
      self->read_where_needed(indexes);
    };
    dht::write(queries_, std::move(records), time_left(), std::move(on_written),
               {.holders = plan_.holders, .stop = plan_.stop});
  }

  Queries& queries_;
  Context& context_;
  std::vector<WriteOutcome> outcomes_;
  const StorePlan plan_;
  const Instant began_;
  const Duration timeout_;
  WriteHandler done_;
  unsigned writes_ = 0;
};

std::vector<WriteOutcome> unwritten(std::vector<Record> records) {
  std::vector<WriteOutcome> outcomes(records.size());
  for (std::size_t i = 0; i < records.size(); ++i) outcomes[i].record = std::move(records[i]);
  return outcomes;
}

/// Unsigned. One removal of the plain value covers all the subkeys without an owner.
std::vector<Record> removals_for(const Id& key, const std::string& subkey, std::vector<Record> held,
                                 UnixTime now) {
  std::vector<Record> targets;
  const auto add = [&](const std::string& field, UnixTime expiration) {
    // A holder whose clock is ahead would refuse the removal of what is about to expire.
    targets.push_back({key, field, {}, std::max(expiration, now + kMaxClockOffsetSeconds)});
  };
  if (subkey != kNoSubkey) {
    const Entry entry(std::move(held));
    const Record* record = entry.find(subkey);
    if (record != nullptr && record->ends() > now) add(record->subkey, record->expiration);
  } else {
    UnixTime floor = kNever;
    for (const Record& record : held) {
      if (!has_owner(record.subkey)) {
        floor = std::max(floor, record.expiration);
      } else if (record.ends() > now) {
        add(record.subkey, record.expiration);
      }
    }
    if (floor != kNever) add(subkey, floor);
  }
  for (Record& target : targets) target = removal_of(target);
  return targets;
}

}  // namespace

void store(Queries& queries, std::vector<Record> records, const StorePlan& plan, Duration timeout,
           WriteHandler done) {
  const Instant began = queries.context.environment.now();
  if (plan.replace) {
    // Holders that have not been filled would take the record, and lose it to the old one later.
    return std::make_shared<Overwrite>(queries, unwritten(std::move(records)), plan, began, timeout,
                                       std::move(done))
        ->read_all();
  }
  auto on_written = [&queries, plan, began, timeout,
                     done = std::move(done)](std::vector<WriteOutcome> outcomes) mutable {
    if (plan.arrival == Arrival::repair || std::ranges::none_of(outcomes, needs_a_look)) {
      return done(std::move(outcomes));
    }
    const auto overwrite = std::make_shared<Overwrite>(queries, std::move(outcomes), plan, began,
                                                       timeout, std::move(done));
    overwrite->read_where_needed(overwrite->everything());
  };
  write(queries, std::move(records), timeout, std::move(on_written), plan);
}

void remove(Queries& queries, const Id& key, std::string subkey, Duration timeout,
            WriteHandler done, const std::stop_token& stop) {
  Context& context = queries.context;
  ReadPlan plan = kLatest;
  plan.stop = stop;
  if (subkey != kNoSubkey) plan.slices = {{subkey}};
  auto on_read = [&queries, &context, key, subkey = std::move(subkey), timeout, stop,
                  began = context.environment.now(),
                  done = std::move(done)](std::vector<ReadOutcome> found) mutable {
    auto removals = found[0].error ? std::vector<Record>()
                                   : removals_for(key, subkey, std::move(found[0].records),
                                                  context.environment.unix_now());
    if (removals.empty()) {
      return done({{.error = found[0].error.value_or(no_such_record()),
                    .local_only = found[0].local_only}});
    }
    for (Record& removal : removals) removal = context.config.sign(std::move(removal)).value();
    std::make_shared<Overwrite>(queries, unwritten(std::move(removals)),
                                StorePlan{.replace = true, .stop = stop}, began, timeout,
                                std::move(done))
        ->write_all();
  };
  read(queries, {key}, plan, timeout, std::move(on_read));
}

}  // namespace hivekad::dht
