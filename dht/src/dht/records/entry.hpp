#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dht/records/merge.hpp"

namespace hivekad::dht {

/// The records of one key, merged in memory from any number of sources.
class Entry {
 public:
  Entry() = default;
  explicit Entry(std::vector<Record> records) {
    for (Record& record : records) merge(std::move(record));
  }

  /// A record with an unusable subkey is `invalid`, and changes nothing.
  Verdict merge(Record record, Arrival arrival = Arrival::repair);

  void drop_expired(UnixTime now);

  bool empty() const { return !plain_ && subkeys_.empty(); }
  bool is_dictionary() const { return !subkeys_.empty(); }

  /// When the next of its values after `now` ends or expires; never, if there is none.
  UnixTime next_end(UnixTime now) const;

  /// How many subkeys readers see at that time.
  std::size_t live_subkeys(UnixTime now) const;

  /// Those that keep a writer from storing this record: all that judge() would let it lose to.
  std::vector<const Record*> rivals_of(const Record& record) const;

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

/// Whether the record is a subkey that readers see, or one without an owner, which has replaced the
/// plain value for good.
bool hides_plain_value(const Record& record, UnixTime now);

/// Leaves what a key with these records, in the order of a Page, reads as: the subkeys that have
/// not ended, or else the plain value.
void keep_visible(std::vector<Record>& records, UnixTime now);
/// Whether that would leave anything.
bool is_visible(const std::vector<Record>& records, UnixTime now);

}  // namespace hivekad::dht
