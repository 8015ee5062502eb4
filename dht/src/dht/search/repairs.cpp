#include "dht/search/repairs.hpp"

#include <algorithm>
#include <utility>

#include "dht/peers/references.hpp"
#include "dht/records/entry.hpp"

namespace hivekad::dht {

bool Repairs::add(const PeerId& holder, const Record& record, const PeerId& source) {
  Batch& batch = batches_[holder];
  std::vector<Record>& records = batch.put.records;
  if (batch.bytes >= kBatchBytes || records.size() == kBatchKeys) return false;
  if (is_large(record) && !source.empty()) {
    batch.put.references.push_back(reference_to(record, records.size(), source));
  }
  batch.bytes += size_of(record);
  records.push_back(record);
  return true;
}

void Repairs::add_missing(const PeerId& holder, const std::vector<Record>& held,
                          const std::vector<Record>& latest, const PeerId& source) {
  if (held == latest) return;
  const Entry theirs(held);
  // Stock peers keep no floor, and would be sent one on every read. It matters only to a holder
  // that has something for it to remove.
  const bool skip_floor = latest.size() > 1 && std::ranges::none_of(held, [&](const Record& old) {
                            return is_under_floor(old, latest.front().expiration);
                          });
  for (const Record& record : latest) {
    if (theirs.contains(record) || (skip_floor && record.is_plain())) continue;
    if (!add(holder, record, source)) return;
  }
}

void Repairs::send(Queries& queries) {
  for (auto& [peer, batch] : std::exchange(batches_, {})) {
    if (peer != queries.context.self.peer) {
      send_by_reference(queries.context, queries.requests, peer, std::move(batch.put), {});
    } else if (queries.context.takes_records()) {
      queries.store.put(std::move(batch.put.records), {Arrival::repair}, [](auto&&...) {});
    }
  }
}

}  // namespace hivekad::dht
