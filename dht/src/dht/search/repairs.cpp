#include "dht/search/repairs.hpp"

#include <algorithm>
#include <utility>

#include "dht/records/entry.hpp"

namespace hivekad::dht {

bool Repairs::add(const PeerId& holder, const Record& record) {
  Batch& batch = batches_[holder];
  if (batch.bytes >= kBatchBytes || batch.records.size() == kBatchKeys) return false;
  batch.bytes += size_of(record);
  batch.records.push_back(record);
  return true;
}

void Repairs::add_missing(const PeerId& holder, const std::vector<Record>& held,
                          const std::vector<Record>& latest) {
  if (held == latest) return;
  const Entry theirs(held);
  // Stock peers keep no floor, and would be sent one on every read. It matters only to a holder
  // that has something for it to remove.
  const bool skip_floor = latest.size() > 1 && std::ranges::none_of(held, [&](const Record& old) {
                            return is_under_floor(old, latest.front().expiration);
                          });
  for (const Record& record : latest) {
    if (theirs.contains(record) || (skip_floor && record.is_plain())) continue;
    if (!add(holder, record)) return;
  }
}

void Repairs::send(Queries& queries) {
  for (auto& [peer, batch] : std::exchange(batches_, {})) {
    if (peer != queries.context.self.peer) {
      queries.requests.send(peer, Put{Put::Purpose::repair, 0, std::move(batch.records)}, {});
    } else if (queries.context.takes_records()) {
      queries.store.put(std::move(batch.records), {Arrival::repair}, [](auto&&...) {});
    }
  }
}

}  // namespace hivekad::dht
