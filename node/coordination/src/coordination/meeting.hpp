#pragma once

#include <cstdint>
#include <vector>

#include <hivekad/barrier.hpp>

#include "coordination/board.hpp"

namespace hivekad::coordination {

Result<> check(const BarrierOptions& options);

/// Where the arrivals of `options.round` are, with their ranks as subkeys.
Id key_of(const BarrierOptions& options);

/// One round of a barrier, as Barrier::wait. A timeout fills `missing`.
Result<std::vector<Value>> meet(Board& board, const BarrierOptions& options, const Value& value,
                                const WaitOptions& wait, std::vector<std::int64_t>& missing);

}  // namespace hivekad::coordination
