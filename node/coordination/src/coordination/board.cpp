#include "coordination/board.hpp"

#include <algorithm>
#include <utility>

#include "coordination/waiting.hpp"
#include "core/crypto.hpp"

namespace hivekad::coordination {
namespace {

class NodeBoard : public Board {
 public:
  explicit NodeBoard(Node& node) : node_(node) {}

  const PeerId& self() const override { return node_.peer_id(); }
  std::size_t replicas() const override { return node_.status().replicas; }
  std::uint64_t random() override { return random_u64(); }
  Instant now() const override { return std::chrono::steady_clock::now(); }
  Result<> pause(const WaitOptions& length) override { return sleep(length); }

  std::vector<StoreResult> store(const std::vector<Write>& writes,
                                 const StoreManyOptions& options) override {
    std::vector<StoreResult> results = node_.store_many(writes, options);
    for (StoreResult& result : results) {
      if (result && is_stranded(result.local_only)) result.error = stranded();
    }
    return results;
  }

  Result<Tenure> keep_alive(const Id& key, const Value& value,
                            const LeaseOptions& options) override {
    LeaseOptions lingering = options;
    lingering.linger = true;
    auto lease = node_.keep_alive(key, value, lingering);
    if (!lease) return lease.error();
    if (is_stranded(lease->last_renewal().local_only)) return stranded();
    return Tenure(std::make_shared<Lease>(std::move(*lease)));
  }

  GetResult get_latest(const Id& key, Duration timeout) override {
    GetResult found = node_.get(key, {.latest = true, .timeout = timeout});
    if (found) return is_stranded(found->local_only) ? stranded() : std::move(found);
    return found.error().code == ErrorCode::not_found ? Found() : std::move(found);
  }

  Result<std::vector<Holder>> holders(const Id& key, Duration timeout) override {
    auto holders = node_.holders(key, {timeout});
    return holders && !node_.status().healthy ? stranded() : std::move(holders);
  }

  Feed watch(const Id& key, std::size_t min_subkeys) override {
    const auto watch = std::make_shared<Watch>(node_.watch(key, {min_subkeys}));
    return [watch](const WaitOptions& options) { return watch->next(options); };
  }

 private:
  bool is_stranded(bool local_only) const { return local_only && !node_.status().healthy; }
  static Error stranded() { return {ErrorCode::unreachable, "no peer could be reached"}; }

  Node& node_;
};

}  // namespace

std::unique_ptr<Board> board_of(Node& node) {
  return std::make_unique<NodeBoard>(node);
}

}  // namespace hivekad::coordination
