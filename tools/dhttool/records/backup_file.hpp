#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/record.hpp>
#include <hivekad/value.hpp>

// The file that export writes and import reads. docs/storage.md gives the format.

namespace hivekad::tools {

class BackupWriter {
 public:
  using Output = std::function<Result<>(std::string_view bytes)>;

  explicit BackupWriter(Output output) : output_(std::move(output)) {}

  Result<> begin(const Id& node_id, UnixTime now);
  /// The records are one block.
  Result<> add(std::vector<Record> records);
  Result<> end();

  std::uint64_t records() const { return records_; }

 private:
  Result<> write_block(const Value& content);

  Output output_;
  std::string checksum_;
  std::uint64_t records_ = 0;
};

/// Gives out nothing that it has not checked. Every error is an invalid_argument.
class BackupReader {
 public:
  /// The file stays the caller's.
  explicit BackupReader(std::FILE* file) : file_(file) {}

  Result<> begin();
  /// A block's records, or nothing once the file has ended as it should.
  Result<std::optional<std::vector<Record>>> next();

 private:
  Result<Value> read_block();
  Result<std::string> read(std::size_t size);
  Result<> check_end(const Map& summary);
  Error damaged(std::string_view why) const;

  std::FILE* file_;
  std::uint64_t offset_ = 0;
  std::uint64_t block_offset_ = 0;
  std::string checksum_;
  std::uint64_t records_ = 0;
};

}  // namespace hivekad::tools
