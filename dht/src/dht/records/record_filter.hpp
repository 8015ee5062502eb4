#pragma once

#include <functional>
#include <vector>

#include "dht/context.hpp"

namespace hivekad::dht {

/// A reader lets others run after checking this many signatures, which takes a few milliseconds.
inline constexpr std::size_t kSignaturesInSlice = 64;

/// Decides whether a record is acceptable at all, whatever else its key holds. Every record passes
/// here: our own writes, peers' writes, and what peers give us to read.
class RecordFilter {
 public:
  using Validator = std::function<Result<>(const Record&)>;

  explicit RecordFilter(const Config& config) : config_(config) {}

  /// Validators run in the order added, after the bounds.
  void add(Validator validator) { validators_.push_back(std::move(validator)); }

  /// For a record to store: `stored` if nothing is wrong.
  Receipt check(const Record& record, UnixTime now) const;

  /// For a record to read. Our bounds do not apply, since its holder may have wider ones.
  bool is_readable(const Record& record, UnixTime now) const;

 private:
  Receipt validate(const Record& record) const;

  const Config& config_;
  std::vector<Validator> validators_;
};

}  // namespace hivekad::dht
