#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <utility>
#include <vector>

#include <hivekad/record.hpp>
#include <hivekad/result.hpp>

namespace hivekad::tools {

/// Joins records into large batches, and writes each on another thread while the next is gathered.
/// The batches are written one at a time, in order, and none after one has failed.
class BatchWriter {
 public:
  using Write = std::function<Result<>(std::vector<Record>)>;

  explicit BatchWriter(Write write) : write_(std::move(write)) {}

  /// A failure is that of an earlier batch.
  Result<> add(std::vector<Record> records);
  /// Writes what is left, and waits for that.
  Result<> finish();

 private:
  Result<> wait();
  Result<> write_gathered();

  const Write write_;
  std::vector<Record> gathered_;
  std::size_t gathered_bytes_ = 0;
  Result<> outcome_;
  std::future<Result<>> writing_;
};

}  // namespace hivekad::tools
