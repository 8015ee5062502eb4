#include "dht/records/slice.hpp"

#include <algorithm>
#include <utility>

#include "dht/records/entry.hpp"

namespace hivekad::dht {

void Slice::narrow(Page& page) const {
  if (!is_from_first()) {
    const std::string only = position_of(subkey);
    const std::string before = position_of(start);
    std::erase_if(page.records, [&](const Record& record) {
      if (record.is_plain()) return false;
      const std::string position = position_of(record.subkey);
      return position <= before || (!only.empty() && position != only);
    });
  }
  if (limit == 0 || page.records.size() <= limit) return;
  page.records.resize(limit);
  page.more = true;
}

bool Slice::is_reached_by(std::string_view last) const {
  if (is_whole()) return false;
  const std::string position = position_of(last);
  return position > position_of(start) && position >= position_of(subkey);
}

bool Slice::shows_any(const std::vector<Record>& records, UnixTime now) const {
  if (is_from_first()) return is_visible(records, now);
  return std::ranges::any_of(
      records, [&](const Record& record) { return !record.is_plain() && record.ends() > now; });
}

std::string position_of(std::string_view subkey) {
  if (subkey.empty()) return {};
  auto slot = slot_of(subkey);
  return slot ? std::move(*slot) : std::string();
}

void cut_after(std::vector<Record>& records, std::string_view position) {
  while (!records.empty() && position_of(records.back().subkey) > position) records.pop_back();
}

}  // namespace hivekad::dht
