#pragma once

#include <cstdint>
#include <string>

#include "coordination/records.hpp"
#include "coordination/registry/entries.hpp"

namespace hivekad::coordination {

/// Makes `address` that of a dispatcher, with no compare-and-swap.
///
/// A claimant writes a subkey of its own, and then asks each holder what it has. It wins if most
/// of them show its claim and nobody shows a rival's. Two such majorities share a holder, and
/// whichever claimant asked that one last has seen the other. Of rivals who see each other, the
/// one with the greater address withdraws, so that one of them can win.
Task<Result<Transport::Lease>> claim(Transport& transport, const Membership& member,
                                     std::int64_t id, std::string address, Deadline& deadline);

}  // namespace hivekad::coordination
