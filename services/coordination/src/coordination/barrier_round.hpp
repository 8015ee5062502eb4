#pragma once

#include <cstdint>
#include <vector>

#include <hivekad/barrier.hpp>

#include "coordination/records.hpp"

namespace hivekad::coordination {

/// Where the arrivals of `options.round` are, with their ranks as subkeys.
Id key_of(const BarrierOptions& options);

/// One round of a barrier, as Barrier::wait. A timeout fills `missing`.
Task<Result<std::vector<Value>>> enter_round(Transport& transport, BarrierOptions options,
                                             Value value, WaitOptions wait,
                                             std::vector<std::int64_t>& missing);

}  // namespace hivekad::coordination
