#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dht/records/merge.hpp"

namespace hivekad::dht {

/// The records of one key, merged in memory from any number of sources.
class Entry {
 public:
  /// A record with an unusable subkey is `invalid`, and changes nothing.
  Verdict merge(Record record, Arrival arrival = Arrival::repair);

  void drop_expired(UnixTime now);

  bool empty() const { return !plain_ && subkeys_.empty(); }
  bool is_dictionary() const { return !subkeys_.empty(); }

  /// When the value that the key reads as expires; kNever if there is none.
  UnixTime expiration() const;

  /// When the first of its records expires; never, if there is none.
  UnixTime first_expiration() const;

  std::size_t subkeys() const { return subkeys_.size(); }

  /// What is in the slot of that subkey field, or null.
  const Record* find(std::string_view subkey) const;

  /// Whether that very record is here.
  bool contains(const Record& record) const;

  /// In the order of a Page.
  std::vector<Record> records() const&;
  std::vector<Record> records() &&;

  friend bool operator==(const Entry&, const Entry&) = default;

 private:
  std::optional<Record> plain_;
  std::map<std::string, Record> subkeys_;
};

/// What a key with these records, in the order of a Page, reads as: its subkeys if it has any,
/// otherwise its plain value.
template <class R>
std::span<R> visible(std::span<R> records) {
  return records.size() > 1 && records.front().is_plain() ? records.subspan(1) : records;
}

}  // namespace hivekad::dht
