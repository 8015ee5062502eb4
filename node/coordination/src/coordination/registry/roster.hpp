#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/registry.hpp>

#include "coordination/board.hpp"
#include "coordination/registry/entries.hpp"

namespace hivekad::coordination {

Result<> check(const RegistryOptions& options);

/// A Registry, on any Board.
class Roster {
 public:
  Roster(Board& board, RegistryOptions options) : board_(board), options_(std::move(options)) {}

  Result<> register_dispatcher(std::int64_t id, const std::string& address,
                               const WaitOptions& wait);
  Result<std::string> wait_for_dispatcher(std::int64_t id, const WaitOptions& wait);
  Result<> register_worker(std::int64_t dispatcher, std::int64_t worker, const WaitOptions& wait);
  Result<std::vector<std::int64_t>> wait_for_workers(std::int64_t dispatcher,
                                                     const WaitOptions& wait);
  Result<> shut_down(const WaitOptions& wait);
  Result<> wait_for_shutdown(const WaitOptions& wait);

 private:
  /// Says what is still being waited for, or nothing.
  using Lack = std::function<std::optional<std::string>(const Entries&)>;

  Result<> check_id(std::int64_t dispatcher) const;
  Result<Entries> await(const Id& key, const WaitOptions& wait, const Lack& lack);
  /// Repeats the step until it succeeds, or cannot.
  Result<> persist(const WaitOptions& wait, const std::string& doing,
                   const std::function<Result<>(Duration timeout)>& step);
  void keep(std::int64_t dispatcher, std::optional<std::int64_t> worker, Board::Tenure tenure);
  Error named(const Error& error) const;

  Board& board_;
  const RegistryOptions options_;
  std::mutex mutex_;
  std::map<std::pair<std::int64_t, std::optional<std::int64_t>>, Board::Tenure> tenures_;
};

}  // namespace hivekad::coordination
