#include "dht/records/store_health.hpp"

#include <utility>

namespace hivekad::dht {

void StoreHealth::on_put(std::span<const Receipt> receipts) {
  const Receipt* refusal = nullptr;
  for (const Receipt& receipt : receipts) {
    if (receipt.verdict == Verdict::stored) is_refusing_ = false;
    if (receipt.verdict != Verdict::over_limit && receipt.verdict != Verdict::failed) continue;
    refusal = &receipt;
    is_refusing_ = true;
  }
  if (refusal == nullptr) return recover_if_calm();

  if (refusal->verdict == Verdict::failed && !std::exchange(has_failed_, true)) {
    context_.config.log(LogLevel::error, "the store cannot write: {}", refusal->detail);
  } else if (problem_.empty()) {
    context_.config.log(LogLevel::warning, "the store refuses records: {}", refusal->detail);
  }
  note(refusal->detail);
}

void StoreHealth::on_read_failure(const Error& error) {
  ++context_.metrics.store_read_failures;
  if (error.code == ErrorCode::malformed) return on_warning(error);
  if (!std::exchange(has_failed_, true)) context_.config.log(LogLevel::error, "{}", error.message);
  note(error.message);
}

void StoreHealth::on_warning(const Error& warning) {
  if (warning.code != ErrorCode::malformed) {
    context_.config.log(LogLevel::warning, "{}", warning.message);
  } else if (damage_.empty()) {
    damage_ = warning.message;
    context_.config.log(LogLevel::error, "{}", damage_);
  }
}

void StoreHealth::note(const std::string& problem) {
  problem_ = problem;
  calm_.set(std::chrono::minutes(1), [this] { recover_if_calm(); });
}

void StoreHealth::recover_if_calm() {
  if (problem_.empty() || calm_.is_set() || is_refusing_) return;
  problem_.clear();
  has_failed_ = false;
  context_.config.log(LogLevel::info, "the store takes records again");
}

}  // namespace hivekad::dht
