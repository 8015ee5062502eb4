#include "storage/ledger.hpp"

#include <fmt/format.h>

#include "storage/format.hpp"

namespace hivekad::storage {
namespace {

constexpr std::size_t kMaxRememberedWriters = 1024;

}  // namespace

Ledger::Ledger(Rows& rows, const StoreOptions& options)
    : rows_(rows),
      max_bytes_(options.max_bytes.value()),
      max_writer_bytes_(options.max_writer_bytes.value_or(max_bytes_ / 2)) {
  load();
}

void Ledger::load() {
  const auto row = rows_.get(kUsageRow);
  usage_ = row ? StoreUsage{decode_number(*row, 0), decode_number(*row, 1)} : StoreUsage{};
  writers_.clear();
  saved_.clear();
  changed_ = false;
}

void Ledger::save() {
  if (changed_) {
    rows_.set(std::string(kUsageRow), encode_numbers({usage_.records, usage_.bytes}));
    for (const auto& [writer, bytes] : writers_) {
      if (saved_.size() == kMaxRememberedWriters) saved_.clear();
      saved_[writer] = bytes;
      if (bytes == 0) {
        rows_.erase(writer_row(writer));
      } else {
        rows_.set(writer_row(writer), encode_numbers({bytes}));
      }
    }
  }
  writers_.clear();
  changed_ = false;
}

void Ledger::add(const Charge& charge) {
  changed_ = true;
  ++usage_.records;
  usage_.bytes += charge.bytes;
  if (!charge.writer.empty()) bytes_of(charge.writer) += charge.bytes;
}

void Ledger::remove(const Charge& charge) {
  changed_ = true;
  --usage_.records;
  usage_.bytes -= charge.bytes;
  if (!charge.writer.empty()) bytes_of(charge.writer) -= charge.bytes;
}

std::string Ledger::objection(const Charge& added, std::span<const Charge> removed,
                              bool is_removal) {
  std::uint64_t freed = 0;
  std::uint64_t freed_of_writer = 0;
  for (const Charge& charge : removed) {
    freed += charge.bytes;
    if (charge.writer == added.writer) freed_of_writer += charge.bytes;
  }
  // What does not grow is let in even past a bound, as after a restart with lower ones.
  const auto total = usage_.bytes - freed + added.bytes;
  if (added.bytes > freed && total > max_bytes_) {
    return fmt::format("the store would hold {} bytes, and max_bytes is {}", total, max_bytes_);
  }
  if (auto shortage = rows_.shortage(added.bytes, added.bytes > freed); !shortage.empty()) {
    return shortage;
  }
  if (added.writer.empty() || added.bytes <= (is_removal ? freed : freed_of_writer)) return {};
  const auto share = bytes_of(added.writer) - freed_of_writer + added.bytes;
  if (share <= max_writer_bytes_) return {};
  return fmt::format("the store would hold {} bytes from this writer, and max_writer_bytes is {}",
                     share, max_writer_bytes_);
}

std::uint64_t& Ledger::bytes_of(const std::string& writer) {
  const auto [entry, is_new] = writers_.try_emplace(writer);
  if (!is_new) return entry->second;
  if (const auto saved = saved_.find(writer); saved != saved_.end()) {
    entry->second = saved->second;
  } else if (const auto row = rows_.get(writer_row(writer))) {
    entry->second = decode_number(*row);
  }
  return entry->second;
}

}  // namespace hivekad::storage
