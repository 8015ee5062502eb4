// Backup files, and the pages and cursors by which records leave an admin address.

#include <cstdio>
#include <memory>

#include "common/record_pages.hpp"
#include "core/crypto.hpp"
#include "dhttool/records/backup_file.hpp"
#include "fuzz/harness.hpp"

namespace hivekad::fuzz {
namespace {

using namespace tools;

std::vector<Record> some_records() {
  return {{Id::of("k"), std::string(kNoSubkey), "\xa1v", 2e9}, {Id::of("k"), "\x01", "\xc3", 3e9}};
}

std::string backup_of(std::vector<Record> records) {
  std::string file;
  BackupWriter writer([&](std::string_view bytes) {
    file += bytes;
    return Result<>();
  });
  require(writer.begin(Id(), 0) && writer.add(std::move(records)) && writer.end(), "it is written");
  return file;
}

Result<std::vector<Record>> records_in(std::string content) {
  const auto close = [](std::FILE* opened) { std::fclose(opened); };
  const std::unique_ptr<std::FILE, decltype(close)> file(
      fmemopen(content.data(), content.size(), "rb"), close);
  require(file != nullptr, "memory can be read as a file");
  BackupReader reader(file.get());
  if (const auto begun = reader.begin(); !begun) return begun.error();
  for (std::vector<Record> all;;) {
    const auto block = reader.next();
    if (!block) return block.error();
    if (!*block) return all;
    all.insert(all.end(), (*block)->begin(), (*block)->end());
  }
}

void read_backup(std::string_view input) {
  const auto records = records_in(std::string(input));
  if (!accepted(records)) return;
  const std::string copy = backup_of(*records);
  const auto again = records_in(copy);
  // As bytes, since an expiration may be a NaN.
  require(again && backup_of(*again) == copy, "records come back from a backup");
  require(!records_in(copy.substr(0, input.size() % copy.size())), "a cut is noticed");
}

/// No mutation gets past a checksum, so this one frames each step as a sound block.
void read_blocks(std::string_view input) {
  std::string file = "\xafhivekad-records\x01";
  std::string checksum;
  for (const Step& block : steps_of(input)) {
    checksum = std::string(as_chars(sha256(checksum.append(block.bytes))));
    file += '\xc6';
    for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(block.bytes.size() >> shift);
    file.append(block.bytes).append("\xc4\x20").append(checksum);
  }
  read_backup(file);
}

void read_page(std::string_view input) {
  if (const auto page = decode_page(input); accepted(page)) {
    const std::string copy = encode_page(*page);
    const auto again = decode_page(copy);
    require(again && encode_page(*again) == copy, "a page comes back from its bytes");
  }
  if (const auto position = parse_cursor(input); accepted(position)) {
    const auto again = parse_cursor(cursor_of(*position));
    require(again && again->key == position->key && again->after == position->after,
            "a position comes back from its cursor");
  }
}

}  // namespace

std::vector<Parser> parsers() {
  const ScanPosition position{Id::of("k"), "\x01"};
  const std::string blocks = step(0, Value(Map()).to_msgpack()) +
                             step(0, Value(to_rows(some_records())).to_msgpack()) +
                             step(0, Value(Map{{"records", 2}}).to_msgpack());
  return {{read_backup, {backup_of(some_records()), backup_of({})}},
          {read_blocks, {blocks}},
          {read_page, {encode_page({Id(), {some_records(), position}}), cursor_of(position)}}};
}

}  // namespace hivekad::fuzz
