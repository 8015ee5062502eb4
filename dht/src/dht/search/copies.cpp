#include "dht/search/copies.hpp"

#include <algorithm>
#include <utility>

#include "dht/wire/records.hpp"

namespace hivekad::dht {
namespace {

void for_each_valid(auto& page, const auto& visit) {
  for (std::size_t i = 0; i < page.is_valid.size(); ++i) {
    if (page.is_valid[i]) visit(page.records[i]);
  }
}

std::uint64_t digest_of_copy(const Copies::Copy& copy) {
  std::uint64_t sum = 0;
  for (const Copies::SharedPage* page : copy.pages) {
    if (!page->digest) page->digest = digest_of(page->records);
    sum += *page->digest;
  }
  return sum;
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
  copy.bytes += size_of(records);
  auto page = std::ranges::find(pages_, records, &SharedPage::records);
  if (page == pages_.end()) page = pages_.insert(page, {std::move(records)});
  copy.pages.push_back(&*page);
}

void Copies::match_summaries() {
  for (Copy* copy : outstanding()) {
    if (!copy->summary->is_complete) continue;
    const auto twin = std::ranges::find_if(copies_, [&](const Copy& other) {
      return other.is_whole && digest_of_copy(other) == copy->summary->digest;
    });
    if (twin == copies_.end()) continue;
    copy->pages = twin->pages;
    copy->is_whole = true;
    copy->is_being_fetched = false;
  }
}

bool Copies::is_worth_fetching(const Copy& copy) const {
  // Until one copy is here, all are taken to be the same.
  const bool is_first = !has_whole_records();
  const auto will_do = [&](const Copy& other) {
    return other.is_being_fetched && !other.error &&
           (is_first || (other.summary && other.summary->digest == copy.summary->digest));
  };
  return (is_first || copy.summary->is_complete) && std::ranges::none_of(copies_, will_do);
}

std::vector<Copies::Copy*> Copies::outstanding() {
  std::vector<Copy*> found;
  for (Copy& copy : copies_) {
    if (copy.is_outstanding()) found.push_back(&copy);
  }
  return found;
}

bool Copies::are_empty() const {
  return pages_.empty() &&
         std::ranges::none_of(copies_, [](const Copy& copy) { return copy.summary.has_value(); });
}

std::string Copies::end() const {
  std::string_view first;
  for (const Copy& copy : copies_) {
    if (copy.is_whole && !copy.end.empty() && (first.empty() || copy.end < first)) first = copy.end;
  }
  return std::string(first);
}

bool Copies::check(const RecordFilter& filter, UnixTime now, std::size_t& allowance) {
  for (auto& [records, is_valid, digest] : pages_) {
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
  if (slice.is_from_first() && !has_cutoffs_) return has_records_;
  return !end().empty() || slice.shows_any(merged().records(), now);
}

bool Copies::has_whole_records() const {
  return std::ranges::any_of(copies_,
                             [](const Copy& copy) { return copy.is_whole && !copy.pages.empty(); });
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
