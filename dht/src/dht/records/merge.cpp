#include "dht/records/merge.hpp"

#include <cmath>
#include <tuple>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/value.hpp>

#include "dht/validators/tags.hpp"

namespace hivekad::dht {
namespace {

/// The one spelling of all the values that Python holds equal to this one.
Result<Value> canonical(const Value& subkey) {
  if (const auto* flag = subkey.get_if<bool>()) return Value(*flag ? 1 : 0);
  if (const auto* number = subkey.get_if<double>()) {
    if (std::isnan(*number)) return fail(ErrorCode::invalid_argument, "nan cannot be a subkey");
    if (std::trunc(*number) != *number || *number < -0x1p63 || *number >= 0x1p64) return subkey;
    return *number < 0 ? Value(static_cast<std::int64_t>(*number))
                       : Value(static_cast<std::uint64_t>(*number));
  }
  if (const auto* tuple = subkey.get_if<Tuple>()) {
    Tuple items;
    for (const Value& item : *tuple) {
      auto spelled = canonical(item);
      if (!spelled) return spelled;
      items.push_back(std::move(*spelled));
    }
    return Value(std::move(items));
  }
  if (subkey.get_if<List>() || subkey.get_if<Map>() || subkey.get_if<Extension>()) {
    return fail(ErrorCode::invalid_argument,
                "a list, a map or an extension cannot be a subkey or part of one; use a tuple");
  }
  return subkey;
}

/// That of an RSA key of 8,192 bits has 1,368 characters.
constexpr std::size_t kMaxSignatureBytes = 2048;

/// A cutoff beats none, since a stock holder gives the same record back without it.
auto rank_of(const Record& record) {
  return std::pair(record.expiration, record.cutoff ? record.cutoff->time : kNever);
}

auto bytes_of(const Record& record) {
  return std::tuple<std::string_view, std::string_view, std::string_view>(
      record.value, record.subkey, record.cutoff ? record.cutoff->signature : std::string_view());
}

}  // namespace

Result<std::string> slot_of(std::string_view subkey) {
  if (subkey == kNoSubkey) return std::string();
  const auto decoded = Value::from_msgpack(subkey);
  if (!decoded) return decoded.error().within("subkey");
  const auto spelled = canonical(*decoded);
  if (!spelled) return spelled.error();
  return spelled->to_msgpack();
}

bool has_owner(std::string_view subkey) {
  return find_tag(subkey, kOwnerTag).has_value();
}

Result<> check_cutoff(const Record& record) {
  if (!record.cutoff) return {};
  const auto& [time, signature] = *record.cutoff;
  if (std::signbit(time) || !(time <= record.expiration)) {
    return fail(ErrorCode::invalid_argument, "the cutoff is not between 0 and the expiration");
  }
  if (signature.size() > (has_owner(record.subkey) ? kMaxSignatureBytes : 0)) {
    return fail(ErrorCode::invalid_argument,
                "the cutoff has a signature that cannot be its owner's");
  }
  if (record.is_removal() && without_signature(record) != kNone) {
    return fail(ErrorCode::invalid_argument, "a removal has a value");
  }
  return {};
}

bool is_under_floor(const Record& record, UnixTime floor) {
  return record.expiration <= floor && !record.is_plain() && !has_owner(record.subkey);
}

Ruling judge(const Record& record, const Rivals& rivals, Arrival arrival) {
  const auto lost_to = [&](UnixTime expiration) {
    return expiration == record.expiration ? Ruling::conflict : Ruling::superseded;
  };
  if (is_under_floor(record, rivals.floor)) return lost_to(rivals.floor);
  // A writer's refused record must change nothing, but a replica's floor has to be kept.
  if (arrival == Arrival::write && record.is_plain() && rivals.latest_subkey >= record.expiration) {
    return lost_to(rivals.latest_subkey);
  }

  const Record* held = rivals.in_slot;
  if (held == nullptr || rank_of(*held) < rank_of(record)) return Ruling::take;
  if (rank_of(*held) > rank_of(record)) return Ruling::superseded;
  if (*held == record) return Ruling::have;
  const bool wins_tie = arrival == Arrival::repair && bytes_of(record) > bytes_of(*held);
  return wins_tie ? Ruling::take : Ruling::conflict;
}

Verdict verdict_of(Ruling ruling) {
  if (ruling == Ruling::superseded) return Verdict::superseded;
  return ruling == Ruling::conflict ? Verdict::conflict : Verdict::stored;
}

}  // namespace hivekad::dht
