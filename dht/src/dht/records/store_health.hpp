#pragma once

#include <span>
#include <string>

#include "dht/context.hpp"

namespace hivekad::dht {

/// Logs when the store starts to fail or to refuse valid records, and when it recovers. It writes a
/// few lines a minute at most, whatever peers send.
class StoreHealth {
 public:
  explicit StoreHealth(Context& context) : calm_(context.schedule), context_(context) {}

  void on_put(std::span<const Receipt> receipts);
  void on_read_failure(const Error& error);
  /// As from Store::take_warnings.
  void on_warning(const Error& warning);

  /// The damage, or else the latest refusal or failure, until the store has worked again and a
  /// minute has passed with no other.
  const std::string& problem() const { return damage_.empty() ? problem_ : damage_; }
  /// It lasts until the store is salvaged.
  const std::string& damage() const { return damage_; }

 private:
  void note(const std::string& problem);
  void recover_if_calm();

  Alarm calm_;
  Context& context_;
  std::string problem_;
  std::string damage_;
  bool has_failed_ = false;
  bool is_refusing_ = false;
};

}  // namespace hivekad::dht
