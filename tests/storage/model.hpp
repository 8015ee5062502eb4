#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <hivekad/storage.hpp>

namespace hivekad::test {

/// A subkey field, with what the model must know of it spelled out.
struct Subkey {
  std::string field;
  /// Equal for subkeys that Python holds equal, and 0 for none.
  int slot;
  bool owned = false;
};

/// What a store should do, in a plain map and with none of the store's code.
class Model {
 public:
  explicit Model(const StoreOptions& bounds) : bounds_(bounds) {}

  Verdict put(const Record& record, const Subkey& subkey, UnixTime now, const PutOptions& options) {
    if (record.expiration <= now) return Verdict::expired;
    const Place place{record.key, subkey.slot};
    const auto same = rows_.find(place);
    const bool is_held = same != rows_.end() && same->second.record == record;
    const bool repair = options.arrival == Arrival::repair;

    UnixTime rival = now;
    for (const auto& [other, row] : rows_) {
      if (other.first != record.key || other == place || row.owned || subkey.owned) continue;
      if (other.second == 0 || (subkey.slot == 0 && !repair)) {
        rival = std::max(rival, row.record.expiration);
      }
    }
    if (rival < record.expiration && same != rows_.end()) {
      if (is_held) return Verdict::stored;
      const Record& held = same->second.record;
      if (!repair || rank(held) > rank(record)) rival = held.expiration;
    }
    if (rival > record.expiration) return Verdict::superseded;
    if (rival == record.expiration) return Verdict::conflict;

    Rows next = rows_;
    next[place] = {record, options.writer, subkey.owned};
    std::erase_if(next, [&](const auto& item) {
      return subkey.slot == 0 && item.first.first == record.key && item.first.second != 0 &&
             !item.second.owned && item.second.record.expiration <= record.expiration;
    });
    if (!fits(next, record.key, options.writer)) return Verdict::over_limit;
    rows_ = next;
    return Verdict::stored;
  }

  std::vector<Record> read(const Id& key, UnixTime now) const {
    std::vector<Record> records;
    for (const auto& [place, row] : rows_) {
      if (place.first == key && row.record.expiration > now) records.push_back(row.record);
    }
    return records;
  }

  std::size_t reclaim(UnixTime now) {
    return std::erase_if(rows_, [&](const auto& it) { return it.second.record.expiration <= now; });
  }

  std::vector<Id> keys() const {
    std::vector<Id> keys;
    for (const auto& [place, row] : rows_) {
      if (keys.empty() || keys.back() != place.first) keys.push_back(place.first);
    }
    return keys;
  }

  StoreUsage usage() const { return {rows_.size(), measure(rows_, {}, {}).bytes}; }

 private:
  struct Row {
    Record record;
    PeerId writer;
    bool owned;
  };
  using Place = std::pair<Id, int>;
  using Rows = std::map<Place, Row>;
  struct Measures {
    std::uint64_t bytes = 0;
    std::uint64_t writer_bytes = 0;
    std::uint64_t subkeys = 0;
  };

  static std::tuple<UnixTime, std::string, std::string> rank(const Record& record) {
    return {record.expiration, record.value, record.subkey};
  }

  static Measures measure(const Rows& rows, const Id& key, const PeerId& writer) {
    Measures sum;
    for (const auto& [place, row] : rows) {
      const auto bytes = row.record.subkey.size() + row.record.value.size() + 256;
      sum.bytes += bytes;
      if (!writer.empty() && row.writer == writer) sum.writer_bytes += bytes;
      if (place.first == key && place.second != 0) ++sum.subkeys;
    }
    return sum;
  }

  bool fits(const Rows& rows, const Id& key, const PeerId& writer) const {
    const Measures sum = measure(rows, key, writer);
    return sum.bytes <= *bounds_.max_bytes && sum.writer_bytes <= *bounds_.max_writer_bytes &&
           sum.subkeys <= bounds_.max_subkeys;
  }

  StoreOptions bounds_;
  Rows rows_;
};

}  // namespace hivekad::test
