#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include <hivekad/record.hpp>

// The bytes of every row, as docs/storage.md lists them. A change here needs a new
// kFormatVersion. Decoders throw Exception on a row that is too short.

namespace hivekad::storage {

inline constexpr unsigned kFormatVersion = 1;

inline constexpr std::string_view kNodeIdRow = "i";
inline constexpr std::string_view kUsageRow = "u";
/// Sorts after every record row.
inline constexpr std::string_view kRecordRowsEnd = "s";
inline constexpr std::string_view kBurialRowsEnd = "c";
inline constexpr std::string_view kDictionaryRowsEnd = "e";

std::string record_row(const Id& key, std::string_view slot = {});
/// Sorts after the record rows of this key, and not after those of the next.
std::string record_rows_end(const Id& key);
Id key_of_record_row(std::string_view row);
std::string_view slot_of_record_row(std::string_view row);

std::string dictionary_row(const Id& key);
/// Holds the record row at which removing a replaced dictionary's subkeys goes on.
std::string burial_row(const Id& key);
std::string writer_row(std::string_view writer);

/// Sorts by expiration. With no record row, it comes before all the rows of that expiration.
std::string expiry_row(UnixTime expiration, std::string_view record_row = {});
std::string record_row_of_expiry_row(std::string_view row);

/// The content of a record row, as views into it.
struct RecordView {
  UnixTime expiration = 0;
  std::string_view writer;
  std::string_view subkey;
  std::string_view value;

  Record to_record(const Id& key) const {
    return {key, std::string(subkey), std::string(value), expiration};
  }
};

std::string encode_record(const Record& record, std::string_view writer);
RecordView decode_record(std::string_view bytes);

/// The other rows hold one or two numbers.
std::string encode_numbers(std::initializer_list<std::uint64_t> numbers);
std::uint64_t decode_number(std::string_view bytes, std::size_t index = 0);

}  // namespace hivekad::storage
