// The disk formats, from docs/storage.md alone. Every release must open a folder of each.

#include <fstream>
#include <map>
#include <sstream>

#include <gtest/gtest.h>
#include <rocksdb/db.h>

#include <hivekad/bytes.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/value.hpp>

#include "storage/rocksdb_options.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

using Rows = std::map<std::string, std::string>;

std::string hex(std::string_view digits) {
  return Bytes::from_hex(digits).value().str();
}

class Formats : public testing::Test {
 protected:
  Rows rows(const Id& node_id) const {
    return {
        {"i", std::string(node_id.bytes())},
        {"u", hex("0000000000000002") + hex("000000000000020e")},
        {"w" + writer, hex("000000000000010b")},
        {"r" + plain_key, hex("4000000000000000") + hex("00") + hex("00000001c0") + hex("a176")},
        {"x" + hex("c000000000000000") + plain_key, ""},
        {"d" + dictionary_key, hex("0000000000000001") + hex("4008000000000000")},
        {"r" + dictionary_key + hex("01"), hex("4008000000000000") + hex("22") + writer +
                                               hex("00000009cb3ff0000000000000") + hex("a177")},
        {"x" + hex("c008000000000000") + dictionary_key + hex("01"), ""},
    };
  }

  std::unique_ptr<rocksdb::DB> open_database() const {
    rocksdb::Options options;
    options.create_if_missing = true;
    options.compression = rocksdb::kNoCompression;
    std::unique_ptr<rocksdb::DB> database;
    const auto status = storage::open_rocksdb(options, folder, database);
    if (!status.ok()) throw std::runtime_error(status.ToString());
    return database;
  }

  std::string plain_key = std::string(Id::kSize, 'p');
  std::string dictionary_key = std::string(Id::kSize, 'q');
  std::string writer = hex("1220") + std::string(32, 'z');
  Record plain{Id::from_bytes(plain_key).value(), hex("c0"), hex("a176"), 2};
  // The subkey is 1.0, whose slot is that of 1.
  Record entry{Id::from_bytes(dictionary_key).value(), hex("cb3ff0000000000000"), hex("a177"), 3};
  TempDir dir;
  std::filesystem::path folder = dir / "records";
};

TEST_F(Formats, TheFirstIsRead) {
  const Id node_id = Id::of("node");
  {
    const auto database = open_database();
    for (const auto& [key, value] : rows(node_id)) ASSERT_TRUE(database->Put({}, key, value).ok());
  }
  std::ofstream(folder / "HIVEKAD") << "hivekad store, format 1\n";

  const auto store = open_disk_store(folder, {.max_key_bytes = 13}).value();
  EXPECT_EQ(store->node_id(), node_id);
  EXPECT_EQ(store->read(plain.key, 1).value().records, std::vector{plain});
  EXPECT_EQ(store->read(entry.key, 1).value().records, std::vector{entry});
  EXPECT_EQ(store->usage().bytes, 526U);
  const Record more{entry.key, hex("02"), hex("a177"), 3};
  EXPECT_EQ(store->put({&more, 1}, 1).at(0).detail,
            "the key would hold 14 bytes, and max_key_bytes is 13");
  EXPECT_EQ(store->reclaim(2.5, 10).value(), 1U);
  EXPECT_EQ(store->reclaim(3.5, 10).value(), 1U);
  EXPECT_EQ(store->usage().bytes, 0U);
}

TEST_F(Formats, TheSecondIsWritten) {
  auto store = open_disk_store(folder).value();
  plain.value.assign(16'384, 'v');
  plain.cutoff = Cutoff{1.5};
  store->put({&plain, 1}, 1);
  store->bind_to(PeerId::from_bytes(writer).value(), false);
  store->put({&entry, 1}, 1, {.writer = PeerId::from_bytes(writer).value()});
  Rows expected = rows(store->node_id());
  expected["o"] = writer;
  expected["u"] = hex("0000000000000002") + hex("000000000000420c");
  expected["d" + dictionary_key] += hex("000000000000000b");
  const std::string cutoff = hex("3ff8000000000000") + hex("0000");
  expected["r" + plain_key] =
      hex("400000000000000000c0000001c0") + cutoff + hex("0000000000004000");
  expected["v" + plain_key] = hex("40000000000000000080000001c0") + cutoff + plain.value;
  store.reset();

  std::ostringstream marker;
  marker << std::ifstream(folder / "HIVEKAD").rdbuf();
  EXPECT_EQ(marker.str(), "hivekad store, format 2\n");
  const auto database = open_database();
  const std::unique_ptr<rocksdb::Iterator> row(database->NewIterator({}));
  Rows written;
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    written[row->key().ToString()] = row->value().ToString();
  }
  EXPECT_EQ(written, expected);
}

}  // namespace
}  // namespace hivekad::test
