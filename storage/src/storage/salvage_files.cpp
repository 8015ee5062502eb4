#include "storage/salvage_files.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <boost/crc.hpp>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_reader.h>

#include <hivekad/files.hpp>

#include "storage/database.hpp"
#include "storage/format.hpp"

namespace hivekad::storage {
namespace {

namespace fs = std::filesystem;

/// Enough of a row's start to step over: its letter, its key id and the first bytes of a slot.
constexpr std::size_t kSteppedBytes = 1 + Id::kSize + 16;

/// The least row after `row` that differs from it before the end of that bit, if there is one.
std::optional<std::string> step_over(std::string row, std::size_t bit) {
  row.resize(bit / 8 + 1);
  const unsigned unit = 0x80U >> (bit % 8);
  unsigned carry = unit;
  row.back() = static_cast<char>(static_cast<std::uint8_t>(row.back()) & ~(unit - 1));
  for (std::size_t i = row.size(); i-- > 0 && carry != 0;) {
    const unsigned sum = static_cast<std::uint8_t>(row[i]) + carry;
    row[i] = static_cast<char>(sum);
    carry = sum >> 8;
  }
  return carry == 0 ? std::optional(row) : std::nullopt;
}

// A blob file is a header, and then records, each a header of its own, a key and a value.
constexpr std::size_t kBlobFileHeaderBytes = 30;
constexpr std::size_t kBlobFileFooterBytes = 32;
/// The sizes of the key and the value, an unused time, the checksum of those, and that of the rest.
constexpr std::size_t kBlobHeaderBytes = 8 + 8 + 8 + 4 + 4;

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = bytes.size(); i-- > 0;)
    number = number << 8 | static_cast<std::uint8_t>(bytes[i]);
  return number;
}

/// RocksDB stores a CRC-32C rotated, and with a constant added.
bool has_checksum(std::string_view bytes, std::string_view checksum) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xa282ead8U ==
         little_endian(checksum);
}

}  // namespace

bool read_table_file(const fs::path& file, std::string_view from, std::string_view to,
                     const RowSink& take) {
  rocksdb::Options options;
  options.info_log = std::make_shared<Monitor>([] {});
  rocksdb::SstFileReader reader(options);
  if (!reader.Open(file).ok()) return false;
  const rocksdb::Slice bound(to);
  rocksdb::ReadOptions bounded;
  bounded.iterate_upper_bound = &bound;
  const auto new_iterator = [&] {
    return std::unique_ptr<rocksdb::Iterator>(reader.NewIterator(bounded));
  };

  auto row = new_iterator();
  std::string last(from);
  row->Seek(from);
  for (bool is_sound = true;; is_sound = false) {
    for (; row->Valid(); row->Next()) {
      last = row->key().ToString();
      take(last, row->value().ToStringView());
    }
    if (row->status().ok()) return is_sound;

    const auto seek_past = [&](std::size_t bit) {
      const std::string target = step_over(last, bit).value_or(std::string(to));
      row = new_iterator();
      row->Seek(std::min<std::string_view>(target, to));
      if (!row->status().ok()) last = target;
      return row->status().ok();
    };
    // Ever longer steps lead past the damage, and ever shorter ones then find where it ends.
    std::size_t bit = 8 * kSteppedBytes - 1;
    while (!seek_past(bit) && bit > 0) --bit;
    while (++bit < 8 * kSteppedBytes) seek_past(bit);
    seek_past(bit - 1);
    if (!row->Valid()) return false;
  }
}

bool read_blob_file(const fs::path& file, const RowSink& take) {
  const auto content = read_file(file);
  if (!content || content->size() < kBlobFileHeaderBytes) return false;
  bool is_sound = true;
  auto rest = std::string_view(*content).substr(kBlobFileHeaderBytes);
  while (rest.size() > std::max(kBlobHeaderBytes, kBlobFileFooterBytes)) {
    const std::uint64_t key_bytes = little_endian(rest.substr(0, 8));
    const std::uint64_t value_bytes = little_endian(rest.substr(8, 8));
    const std::size_t room = rest.size() - kBlobHeaderBytes;
    const bool is_header = key_bytes > 0 && key_bytes <= room && value_bytes <= room - key_bytes &&
                           has_checksum(rest.substr(0, 24), rest.substr(24, 4));
    const auto body = rest.substr(kBlobHeaderBytes, is_header ? key_bytes + value_bytes : 0);
    if (is_header && has_checksum(body, rest.substr(28, 4))) {
      take(body.substr(0, key_bytes), body.substr(key_bytes));
    } else {
      is_sound = false;
    }
    // Without a header to go by, the next may start at any byte.
    rest.remove_prefix(is_header ? kBlobHeaderBytes + body.size() : 1);
  }
  return is_sound;
}

bool read_log_file(const fs::path& file, const fs::path& scratch, const RowSink& take) {
  if (fs::is_empty(file)) return true;
  // RocksDB has no reader for a log, but its repair turns one into a table.
  fs::create_directory(scratch);
  fs::copy_file(file, scratch / file.filename());
  rocksdb::Options options;
  const auto monitor = std::make_shared<Monitor>([] {});
  options.info_log = monitor;
  options.compression = rocksdb::kNoCompression;
  check(rocksdb::RepairDB(scratch, options), "cannot read a write-ahead log");
  bool is_sound = std::ranges::none_of(monitor->take_warnings(), [](const Error& warning) {
    return warning.message.find("Corruption") != std::string::npos;
  });
  for (const auto& entry : fs::directory_iterator(scratch)) {
    if (entry.path().extension() != ".sst") continue;
    is_sound = read_table_file(entry.path(), "a", "w", take) && is_sound;
  }
  fs::remove_all(scratch);
  return is_sound;
}

}  // namespace hivekad::storage
