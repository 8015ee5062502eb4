#include "dht/records/record_filter.hpp"

#include <cmath>
#include <string>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/value.hpp>

#include "core/value/depth.hpp"
#include "dht/records/merge.hpp"

namespace hivekad::dht {
namespace {

Receipt past_bound(std::string detail) {
  return {Verdict::over_limit, std::move(detail), /*is_final=*/true};
}

}  // namespace

Receipt RecordFilter::check(const Record& record, UnixTime now) const {
  if (std::isnan(record.expiration)) return {Verdict::invalid, "the expiration is not a number"};
  if (record.expiration <= now) {
    return {Verdict::expired, fmt::format("it expired {:.6g} s ago", now - record.expiration)};
  }
  if (record.expiration - now > to_seconds(config_.limits.max_lifetime)) {
    return past_bound(fmt::format("a lifetime of {:.10g} s is over max_lifetime, {:.10g} s",
                                  record.expiration - now,
                                  to_seconds(config_.limits.max_lifetime)));
  }
  if (record.value.size() > config_.limits.max_value_bytes) {
    return past_bound(fmt::format("a value of {} bytes is over max_value_bytes, {}",
                                  record.value.size(), config_.limits.max_value_bytes));
  }
  if (record.subkey.size() > config_.limits.max_subkey_bytes) {
    return past_bound(fmt::format("a subkey of {} bytes is over max_subkey_bytes, {}",
                                  record.subkey.size(), config_.limits.max_subkey_bytes));
  }
  for (const std::string* field : {&record.subkey, &record.value}) {
    // Each level takes a byte at least.
    const std::size_t depth = field->size() > config_.limits.max_depth ? depth_of(*field) : 0;
    if (depth <= config_.limits.max_depth) continue;
    return past_bound(fmt::format("a nesting depth of {}{} is over max_depth, {}", depth,
                                  depth > Value::kMaxDepth ? " or more" : "",
                                  config_.limits.max_depth));
  }
  return validate(record);
}

bool RecordFilter::is_readable(const Record& record, UnixTime now) const {
  return record.expiration > now && validate(record).verdict == Verdict::stored;
}

Receipt RecordFilter::validate(const Record& record) const {
  if (const auto sound = check_cutoff(record); !sound)
    return {Verdict::invalid, sound.error().message};
  for (const Validator& validator : validators_) {
    if (const auto valid = validator(record); !valid) {
      return {Verdict::invalid, valid.error().message};
    }
  }
  return {};
}

}  // namespace hivekad::dht
