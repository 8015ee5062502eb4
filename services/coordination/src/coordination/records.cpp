#include "coordination/records.hpp"

#include <utility>

namespace hivekad::coordination {
namespace {

bool is_stranded(const Transport& transport, bool local_only) {
  return local_only && !transport.status().healthy;
}

Error stranded() {
  return {ErrorCode::unreachable, "no peer could be reached"};
}

}  // namespace

Task<std::vector<StoreResult>> store_in_swarm(Transport& transport, std::vector<Write> writes,
                                              CallOptions options, std::size_t max_replicas) {
  const StoreManyOptions settings{options.timeout, max_replicas, false, options.stop};
  std::vector<StoreResult> results = co_await transport.store(writes, settings);
  for (StoreResult& result : results) {
    if (result && is_stranded(transport, result.local_only)) result.error = stranded();
  }
  co_return results;
}

Task<Result<Transport::Lease>> lease_in_swarm(Transport& transport, Write write,
                                              CallOptions options) {
  const LeaseOptions settings{write.ttl, write.subkey, options.timeout, true, options.stop};
  auto lease = co_await transport.keep_alive(write.key.id, write.value, settings);
  if (lease && is_stranded(transport, lease->local_only)) co_return stranded();
  co_return lease;
}

Task<GetResult> latest_in_swarm(Transport& transport, Id key, CallOptions options) {
  const GetOptions settings{.latest = true, .timeout = options.timeout, .stop = options.stop};
  GetResult found = co_await transport.get(key, settings);
  if (found && is_stranded(transport, found->local_only)) co_return stranded();
  if (!found && found.error().code == ErrorCode::not_found) co_return Found();
  co_return found;
}

Task<Result<std::vector<Holder>>> holders_in_swarm(Transport& transport, Id key,
                                                   CallOptions options) {
  auto holders = co_await transport.holders(key, options);
  if (holders && !transport.status().healthy) co_return stranded();
  co_return holders;
}

}  // namespace hivekad::coordination
