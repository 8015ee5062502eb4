#pragma once

#include <span>
#include <string>

#include "dht/context.hpp"

namespace hivekad::dht {

/// Logs when the store begins to refuse sound records, and when it has stopped. That is a few
/// lines a minute at most, whatever peers send.
class StoreHealth {
 public:
  explicit StoreHealth(Context& context) : calm_(context.schedule), context_(context) {}

  void on_put(std::span<const Receipt> receipts);

  /// The latest refusal, until a record has been taken and a minute has passed with no other.
  const std::string& problem() const { return problem_; }

 private:
  void recover_if_calm();

  Alarm calm_;
  Context& context_;
  std::string problem_;
  bool has_failed_ = false;
  bool has_taken_since_ = false;
};

}  // namespace hivekad::dht
