#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/record.hpp>

// The bytes of every row, as docs/storage.md lists them. A change here needs a new
// kFormatVersion. Decoders throw Exception on a row that is too short.

namespace hivekad::storage {

inline constexpr unsigned kFormatVersion = 2;

inline constexpr std::string_view kNodeIdRow = "i";
inline constexpr std::string_view kOwnerRow = "o";
inline constexpr std::string_view kUsageRow = "u";
/// Sorts after every record row.
inline constexpr std::string_view kRecordRowsEnd = "s";
inline constexpr std::string_view kDeferredDeleteRowsEnd = "c";
inline constexpr std::string_view kDictionaryRowsEnd = "e";

/// A value of this size has a row of its own, which RocksDB keeps in a blob file. Compactions then
/// do not write it again, and whatever needs only the record's expiration or size does not read it.
inline constexpr std::size_t kApartBytes = 16 << 10;

std::string record_row(const Id& key, std::string_view slot = {});
/// Sorts after the record rows of this key, and not after those of the next.
std::string record_rows_end(const Id& key);
Id key_of_record_row(std::string_view row);
std::string_view slot_of_record_row(std::string_view row);

/// Holds the whole record again, so that it can be salvaged from a blob file alone.
std::string value_row(std::string_view record_row);

std::string dictionary_row(const Id& key);
/// Holds the record row at which removing a replaced dictionary's subkeys goes on.
std::string deferred_delete_row(const Id& key);
std::string writer_row(std::string_view writer);

/// Sorts by expiration. With no record row, it comes before all the rows of that expiration.
std::string expiry_row(UnixTime expiration, std::string_view record_row = {});
std::string record_row_of_expiry_row(std::string_view row);

/// The content of a record row, as views into it.
struct RecordView {
  UnixTime expiration = 0;
  std::string_view writer;
  std::string_view subkey;
  std::optional<UnixTime> cutoff;
  std::string_view cutoff_signature;
  /// Empty if the value is apart.
  std::string_view value;
  std::uint64_t value_size = 0;
  bool is_apart = false;

  Record without_value(const Id& key) const;
  Record to_record(const Id& key) const;
};

std::string encode_record(const Record& record, std::string_view writer, bool is_apart = false);
RecordView decode_record(std::string_view bytes);

/// The other rows hold up to three numbers.
std::string encode_numbers(std::initializer_list<std::uint64_t> numbers);
std::uint64_t decode_number(std::string_view bytes, std::size_t index = 0);

}  // namespace hivekad::storage
