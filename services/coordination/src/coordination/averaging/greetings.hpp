#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/hivemind_round.hpp>

// How two members begin a stream of a round: the sender says hello, and the reducer answers with
// what it averages, or refuses. docs/protocol.md has the messages.

namespace hivekad::coordination::averaging {

inline constexpr std::size_t kMaxTensors = 1 << 16;
inline constexpr std::size_t kMaxHelloBytes = 256;
/// Room for the descriptions of kMaxTensors.
inline constexpr std::size_t kMaxAnswerBytes = 256 * kMaxTensors;

struct Hello {
  std::string generation_id;
  std::int64_t generation_number = 0;
  /// Counts the member's calls of average() in that generation, from 1.
  std::int64_t round = 0;
  std::int64_t rank = 0;
};

std::string write_hello(const Hello& hello);
std::optional<Hello> parse_hello(std::string_view bytes);

std::string write_answer(const AllReducePlan& plan);
std::string write_refusal(const Error& reason);

/// Returns the weight of the member that answered. It fails with `invalid_argument` if the members'
/// arguments do not fit together, and otherwise with `unreachable`.
Result<double> check_answer(std::string_view answer, std::size_t rank, const AllReducePlan& ours);

}  // namespace hivekad::coordination::averaging
