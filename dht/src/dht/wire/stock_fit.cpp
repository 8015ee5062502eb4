#include "dht/wire/stock_fit.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/value.hpp>

#include "dht/records/merge.hpp"

namespace hivekad::dht::stock {
namespace {

/// Upper bounds for what the protobuf adds.
constexpr std::size_t kResultBytes = 64;
constexpr std::size_t kContactBytes = 70;

/// Python can order two subkeys if they have the same kind.
std::string kind_of(const Value& subkey) {
  if (const auto* tuple = subkey.get_if<Tuple>()) {
    std::string kinds = "(";
    for (const Value& item : *tuple) kinds += kind_of(item);
    return kinds + ")";
  }
  if (subkey.get_if<std::string>() != nullptr) return "t";
  if (subkey.get_if<Bytes>() != nullptr) return "b";
  return subkey.is_none() ? "0" : "n";
}

bool has_ties(const std::vector<Record>& records) {
  std::vector<UnixTime> times;
  times.reserve(records.size());
  for (const Record& record : records) times.push_back(record.expiration);
  std::ranges::sort(times);
  return std::ranges::adjacent_find(times) != times.end();
}

/// A stock reader keeps (expiration, subkey) in a heap, and raises if equal expirations make it
/// compare subkeys of different kinds. Such a record is shown a float step earlier. A signed one
/// cannot be, and is left out.
void part_ties(std::vector<Record>& records) {
  if (records.size() < 2 || !has_ties(records)) return;
  std::ranges::stable_partition(records, has_owner, &Record::subkey);
  std::map<UnixTime, std::string> kind_at;
  std::map<std::pair<UnixTime, std::string>, UnixTime> shown_at;
  std::vector<Record> kept;
  for (Record& record : records) {
    const std::string kind = kind_of(Value::from_msgpack(record.subkey).value());
    UnixTime& time =
        shown_at.try_emplace({record.expiration, kind}, record.expiration).first->second;
    while (kind_at.try_emplace(time, kind).first->second != kind) {
      time = std::nextafter(time, kNever);
    }
    if (time != record.expiration && has_owner(record.subkey)) continue;
    record.expiration = time;
    kept.push_back(std::move(record));
  }
  records = std::move(kept);
}

void keep_latest(std::vector<Record>& records, std::size_t room) {
  std::ranges::stable_sort(records, std::greater(), &Record::expiration);
  std::vector<Record> kept;
  for (Record& record : records) {
    if (size_of(record) > room) continue;
    room -= size_of(record);
    kept.push_back(std::move(record));
  }
  records = std::move(kept);
}

}  // namespace

std::size_t fit_for_stock(FindReply& reply, std::size_t max_bytes) {
  std::vector<std::pair<std::size_t, Page*>> pages;
  for (FindReply::Answer& answer : reply.answers) {
    max_bytes -= std::min(max_bytes, kResultBytes + kContactBytes * answer.nearest.size());
    auto& records = answer.page.records;
    if (records.size() > 1 && records.front().is_plain()) records.erase(records.begin());
    pages.emplace_back(size_of(records), &answer.page);
  }

  // The small go first, so that one large key does not cost all the others their answers.
  std::ranges::stable_sort(pages, {}, [](const auto& sized) { return sized.first; });
  std::size_t cut = 0;
  for (const auto& [bytes, page] : pages) {
    const std::size_t before = page->records.size();
    if (bytes > max_bytes) keep_latest(page->records, max_bytes);
    part_ties(page->records);
    max_bytes -= size_of(page->records);
    if (page->more || page->records.size() < before) ++cut;
  }
  return cut;
}

}  // namespace hivekad::dht::stock
