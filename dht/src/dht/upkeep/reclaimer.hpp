#pragma once

#include "dht/records/local_store.hpp"

namespace hivekad::dht {

/// Frees the space of expired records, a little at a time, and looks for the store's warnings.
class Reclaimer {
 public:
  Reclaimer(Context& context, LocalStore& store)
      : context_(context), store_(store), next_round_(context.schedule) {}

  void start();

 private:
  void round();
  /// The system clock less the steady one, which changes only when the former is set.
  double clock_gap() const;

  Context& context_;
  LocalStore& store_;
  Alarm next_round_;
  double last_gap_ = 0;
};

}  // namespace hivekad::dht
