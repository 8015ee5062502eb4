#include "storage/format.hpp"

#include <bit>

#include <hivekad/result.hpp>

namespace hivekad::storage {
namespace {

// In the top bits of a subkey's length, which format 1 left zero.
constexpr std::uint64_t kHasCutoff = 1U << 31;
constexpr std::uint64_t kIsApart = 1U << 30;

void append_number(std::string& out, std::uint64_t number, int bytes = 8) {
  for (int shift = 8 * (bytes - 1); shift >= 0; shift -= 8) {
    out.push_back(static_cast<char>(number >> shift));
  }
}

std::string_view take(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) {
    throw Exception({ErrorCode::malformed, "a row is too short"});
  }
  const auto front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

std::uint64_t take_number(std::string_view& bytes, std::size_t count = 8) {
  std::uint64_t number = 0;
  for (const char byte : take(bytes, count)) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

std::string tagged(char tag, std::string_view first, std::string_view second = {}) {
  std::string row;
  row.reserve(1 + first.size() + second.size());
  row.append(1, tag).append(first).append(second);
  return row;
}

}  // namespace

std::string record_row(const Id& key, std::string_view slot) {
  return tagged('r', key.bytes(), slot);
}

std::string record_rows_end(const Id& key) {
  std::string row = record_row(key);
  while (row.back() == '\xff') row.pop_back();
  row.back() = static_cast<char>(row.back() + 1);
  return row;
}

Id key_of_record_row(std::string_view row) {
  take(row, 1);
  return Id::from_bytes(take(row, Id::kSize)).value();
}

std::string_view slot_of_record_row(std::string_view row) {
  take(row, 1 + Id::kSize);
  return row;
}

std::string value_row(std::string_view record_row) {
  return tagged('v', record_row.substr(1));
}

std::string dictionary_row(const Id& key) {
  return tagged('d', key.bytes());
}

std::string deferred_delete_row(const Id& key) {
  return tagged('b', key.bytes());
}

std::string writer_row(std::string_view writer) {
  return tagged('w', writer);
}

std::string expiry_row(UnixTime expiration, std::string_view record_row) {
  constexpr auto kSign = std::uint64_t{1} << 63;
  const auto bits = std::bit_cast<std::uint64_t>(expiration);
  std::string time;
  append_number(time, expiration < 0 ? ~bits : bits | kSign);
  return tagged('x', time, record_row.substr(record_row.empty() ? 0 : 1));
}

std::string record_row_of_expiry_row(std::string_view row) {
  take(row, 1 + 8);
  return tagged('r', row);
}

Record RecordView::without_value(const Id& key) const {
  Record record{key, std::string(subkey), {}, expiration};
  if (cutoff) record.cutoff = Cutoff{*cutoff, std::string(cutoff_signature)};
  return record;
}

Record RecordView::to_record(const Id& key) const {
  Record record = without_value(key);
  record.value = value;
  return record;
}

std::string encode_record(const Record& record, std::string_view writer, bool is_apart) {
  std::string out;
  out.reserve(8 + 1 + writer.size() + 4 + record.subkey.size() +
              (is_apart ? 8 : record.value.size()));
  append_number(out, std::bit_cast<std::uint64_t>(record.expiration));
  append_number(out, writer.size(), 1);
  out += writer;
  append_number(
      out, record.subkey.size() | (record.cutoff ? kHasCutoff : 0) | (is_apart ? kIsApart : 0), 4);
  out += record.subkey;
  if (record.cutoff) {
    append_number(out, std::bit_cast<std::uint64_t>(record.cutoff->time));
    append_number(out, record.cutoff->signature.size(), 2);
    out += record.cutoff->signature;
  }
  is_apart ? append_number(out, record.value.size()) : void(out += record.value);
  return out;
}

RecordView decode_record(std::string_view bytes) {
  RecordView view;
  view.expiration = std::bit_cast<UnixTime>(take_number(bytes));
  view.writer = take(bytes, take_number(bytes, 1));
  const std::uint64_t length = take_number(bytes, 4);
  view.subkey = take(bytes, length & ~(kHasCutoff | kIsApart));
  if ((length & kHasCutoff) != 0) {
    view.cutoff = std::bit_cast<UnixTime>(take_number(bytes));
    view.cutoff_signature = take(bytes, take_number(bytes, 2));
  }
  view.is_apart = (length & kIsApart) != 0;
  view.value_size = view.is_apart ? take_number(bytes) : bytes.size();
  if (!view.is_apart) view.value = bytes;
  return view;
}

std::string encode_numbers(std::initializer_list<std::uint64_t> numbers) {
  std::string out;
  for (const auto number : numbers) append_number(out, number);
  return out;
}

std::uint64_t decode_number(std::string_view bytes, std::size_t index) {
  take(bytes, 8 * index);
  return take_number(bytes);
}

}  // namespace hivekad::storage
