#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include "coordination/records.hpp"

namespace hivekad::coordination {

/// A watch whose `min_subkeys` can be changed.
class AdjustableWatch {
 public:
  AdjustableWatch(Transport& transport, const Id& key) : transport_(transport), key_(key) {}

  void await_subkeys(std::size_t count) {
    if (std::exchange(min_subkeys_, count) != count) watch_ = transport_.watch(key_, count);
  }
  void close() {
    min_subkeys_.reset();
    watch_ = nullptr;
  }
  Task<Watch::Changes> next(const WaitOptions& options) const { return watch_(options); }

 private:
  Transport& transport_;
  Id key_;
  std::optional<std::size_t> min_subkeys_;
  Transport::Watch watch_;
};

}  // namespace hivekad::coordination
