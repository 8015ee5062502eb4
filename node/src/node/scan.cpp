#include <algorithm>
#include <utility>

#include <hivekad/data_dir.hpp>

#include "dht/records/merge.hpp"
#include "dht/validators/validators.hpp"

namespace hivekad {
namespace {

/// Bounds a page's time even if all that it meets has expired.
constexpr std::size_t kMaxKeysOfPage = 1024;

}  // namespace

Result<Scan> scan(Store& store, UnixTime now, const ScanOptions& options) {
  const auto& [first_key, first_after] = options.from;
  if (!first_after.empty()) {
    if (const auto slot = dht::slot_of(first_after); !slot) {
      return Error{ErrorCode::invalid_argument, "bad position: " + slot.error().message};
    }
  }
  const std::size_t max_keys = std::clamp<std::size_t>(options.page_records, 1, kMaxKeysOfPage);
  const auto keys = store.keys(first_key, max_keys + 1);
  if (!keys) return keys.error();

  Scan found;
  std::size_t bytes_left = std::max<std::size_t>(options.page_bytes, 1);
  std::size_t records_left = std::max<std::size_t>(options.page_records, 1);
  for (std::size_t i = 0; i < keys->size(); ++i) {
    ScanPosition at{(*keys)[i], (*keys)[i] == first_key ? first_after : ""};
    if (i == max_keys || bytes_left == 0 || records_left == 0) {
      found.next = std::move(at);
      break;
    }
    bool more = false;
    do {
      auto page = store.read(at.key, now, {at.after, bytes_left, records_left});
      if (!page) return page.error();
      more = page->more;
      if (more) at.after = page->records.back().subkey;
      for (Record& record : page->records) {
        bytes_left -= std::min(bytes_left, record.subkey.size() + record.value.size());
        records_left -= std::min<std::size_t>(records_left, 1);
        found.records.push_back(std::move(record));
      }
    } while (more && found.records.back().is_plain());
    if (more) {
      found.next = std::move(at);
      break;
    }
  }
  return found;
}

std::vector<Receipt> restore(Store& store, std::vector<Record> records, UnixTime now) {
  dht::Validators validators;
  std::vector<Receipt> receipts;
  std::vector<Record> valid;
  for (Record& record : records) {
    const Result<> checked = validators.check(record);
    receipts.push_back(checked ? Receipt() : Receipt{Verdict::invalid, checked.error().message});
    if (checked) valid.push_back(std::move(record));
  }
  std::vector<Receipt> stored = store.put(valid, now, {Arrival::repair});
  auto next = stored.begin();
  for (Receipt& receipt : receipts) {
    if (receipt.verdict == Verdict::stored) receipt = std::move(*next++);
  }
  return receipts;
}

}  // namespace hivekad
