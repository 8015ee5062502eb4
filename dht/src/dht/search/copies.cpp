#include "dht/search/copies.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::dht {
namespace {

void for_each_valid(auto& page, const auto& visit) {
  for (std::size_t i = 0; i < page.is_valid.size(); ++i) {
    if (page.is_valid[i]) visit(page.records[i]);
  }
}

}  // namespace

std::vector<Record> Copies::Copy::records() const {
  std::vector<Record> valid;
  for (const SharedPage* page : pages) {
    for_each_valid(*page, [&](const Record& record) { valid.push_back(record); });
  }
  return valid;
}

Copies::Copy& Copies::of(const Contact& holder) {
  for (Copy& copy : copies_) {
    if (copy.holder.peer == holder.peer) return copy;
  }
  constexpr std::size_t kUsualHolders = 6;
  copies_.reserve(kUsualHolders);
  return copies_.emplace_back(Copy{holder});
}

const Copies::Copy* Copies::find(const PeerId& peer) const {
  const auto found =
      std::ranges::find_if(copies_, [&](const Copy& copy) { return copy.holder.peer == peer; });
  return found == copies_.end() ? nullptr : &*found;
}

void Copies::add_page(Copy& copy, std::vector<Record> records) {
  if (records.empty()) return;
  for (const Record& record : records) copy.bytes += size_of(record);
  auto page = std::ranges::find(pages_, records, &SharedPage::records);
  if (page == pages_.end()) page = pages_.insert(page, {std::move(records)});
  copy.pages.push_back(&*page);
}

bool Copies::check(const RecordFilter& filter, UnixTime now, std::size_t& allowance) {
  for (auto& [records, is_valid] : pages_) {
    while (is_valid.size() < records.size()) {
      const Record& record = records[is_valid.size()];
      if (has_owner(record.subkey)) {
        if (allowance == 0) return false;
        --allowance;
      }
      is_valid.push_back(filter.is_readable(record, now));
      has_records_ = has_records_ || is_valid.back();
      has_cutoffs_ = has_cutoffs_ || record.cutoff;
    }
  }
  return true;
}

bool Copies::has_value(UnixTime now) const {
  return has_cutoffs_ ? is_visible(merged().records(), now) : has_records_;
}

bool Copies::has_whole_records() const {
  return std::ranges::any_of(copies_,
                             [](const Copy& copy) { return copy.is_whole && !copy.pages.empty(); });
}

bool Copies::do_all_agree() const {
  return std::ranges::all_of(copies_, [&](const Copy& copy) {
    return !copy.is_whole || copy.pages.size() == pages_.size();
  });
}

Entry Copies::merged() const {
  Entry entry;
  for (const SharedPage& page : pages_) {
    for_each_valid(page, [&](const Record& record) { entry.merge(record); });
  }
  return entry;
}

Entry Copies::take_merged() {
  Entry entry;
  for (SharedPage& page : pages_) {
    for_each_valid(page, [&](Record& record) { entry.merge(std::move(record)); });
  }
  return entry;
}

}  // namespace hivekad::dht
