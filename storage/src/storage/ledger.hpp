#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include <hivekad/storage.hpp>

#include "storage/rows.hpp"

namespace hivekad::storage {

/// What one record takes of the bounds.
struct Charge {
  /// The writer's peer id as bytes, or empty.
  std::string writer;
  std::uint64_t bytes = 0;

  Charge(std::string_view by, std::uint64_t subkey_bytes, std::uint64_t value_bytes)
      : writer(by), bytes(subkey_bytes + value_bytes + StoreOptions::kRecordOverhead) {}

  /// What counts against max_key_bytes.
  std::uint64_t payload() const { return bytes - StoreOptions::kRecordOverhead; }
};

/// Counts records and bytes, in all and for each writer, and keeps the counts in the rows.
class Ledger {
 public:
  Ledger(Rows& rows, const StoreOptions& options);

  /// Forgets what was not saved.
  void load();
  /// Adds the changed counts to the open batch.
  void save();

  void add(const Charge& charge);
  void remove(const Charge& charge);

  /// Names the bound that this exchange would pass. Empty if it fits.
  std::string objection(const Charge& added, std::span<const Charge> removed, bool is_removal);

  StoreUsage usage() const { return usage_; }

 private:
  std::uint64_t& bytes_of(const std::string& writer);

  Rows& rows_;
  std::uint64_t max_bytes_;
  std::uint64_t max_writer_bytes_;
  StoreUsage usage_;
  /// Only the writers that the open batch has met.
  std::map<std::string, std::uint64_t> writers_;
  /// Recent writers as they were saved, which spares most batches a read.
  std::map<std::string, std::uint64_t> saved_;
  bool changed_ = false;
};

}  // namespace hivekad::storage
