#include "dht/records/store_health.hpp"

#include <utility>

namespace hivekad::dht {

void StoreHealth::on_put(std::span<const Receipt> receipts) {
  const Receipt* refusal = nullptr;
  for (const Receipt& receipt : receipts) {
    if (receipt.verdict == Verdict::stored) has_taken_since_ = true;
    if (receipt.verdict != Verdict::over_limit && receipt.verdict != Verdict::failed) continue;
    refusal = &receipt;
    has_taken_since_ = false;
  }
  if (refusal == nullptr) return recover_if_calm();

  if (refusal->verdict == Verdict::failed && !std::exchange(has_failed_, true)) {
    context_.config.log(LogLevel::error, "the store cannot write: {}", refusal->detail);
  } else if (problem_.empty()) {
    context_.config.log(LogLevel::warning, "the store refuses records: {}", refusal->detail);
  }
  problem_ = refusal->detail;
  calm_.set(std::chrono::minutes(1), [this] { recover_if_calm(); });
}

void StoreHealth::recover_if_calm() {
  if (problem_.empty() || calm_.is_set() || !has_taken_since_) return;
  problem_.clear();
  has_failed_ = false;
  context_.config.log(LogLevel::info, "the store takes records again");
}

}  // namespace hivekad::dht
