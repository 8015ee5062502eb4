#pragma once

#include "dht/context.hpp"

namespace hivekad::dht {

/// Frees the space of expired records, a little at a time.
class Reclaimer {
 public:
  explicit Reclaimer(Context& context) : context_(context), next_round_(context.schedule) {}

  void start();

 private:
  void round();
  /// The system clock less the steady one, which changes only when the former is set.
  double clock_gap() const;

  Context& context_;
  Alarm next_round_;
  double last_gap_ = 0;
};

}  // namespace hivekad::dht
