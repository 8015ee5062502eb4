// Stores whose files were damaged, lost or copied.

#include <algorithm>
#include <fstream>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <hivekad/bytes.hpp>
#include <hivekad/storage.hpp>

#include "storage/records.hpp"
#include "support/results.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr int kCount = 600;
/// Salvage leaves out what has expired by the real clock.
constexpr UnixTime kFarOff = 4'102'444'800;

class Damage : public testing::Test {
 protected:
  std::unique_ptr<Store> open() { return open_disk_store(folder).value(); }

  /// They are in the write-ahead log, until the next opening moves them into a table.
  void write(std::size_t bytes = 1000) {
    const auto store = open();
    node_id = store->node_id();
    for (int key = 0; key < kCount; ++key) {
      records.push_back(plain(key, kFarOff, bytes));
      ASSERT_EQ(store->put({&records.back(), 1}, 0).at(0).verdict, Verdict::stored);
    }
  }

  std::vector<fs::path> files(std::string_view part_of_name) const {
    std::vector<fs::path> found;
    for (const auto& file : fs::directory_iterator(folder)) {
      if (file.path().filename().string().find(part_of_name) != std::string::npos) {
        found.push_back(file);
      }
    }
    return found;
  }

  fs::path largest(std::string_view part_of_name) const {
    return std::ranges::max(files(part_of_name), {},
                            [](const auto& f) { return fs::file_size(f); });
  }

  static void flip_a_byte(const fs::path& path, double place = 0.3) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const auto offset =
        static_cast<std::streamoff>(place * static_cast<double>(fs::file_size(path)));
    const int byte = file.seekg(offset).get();
    file.seekp(offset).put(static_cast<char>(~byte));
  }

  struct Count {
    std::size_t found = 0;
    std::size_t absent = 0;
    std::size_t failed = 0;
  };

  Count read_all(Store& store) const {
    Count count;
    for (const Record& record : records) {
      const auto page = store.read(record.key, 0);
      EXPECT_TRUE(page || page.error().code == ErrorCode::malformed);
      EXPECT_TRUE(!page || page->records.empty() || page->records == std::vector{record});
      ++(!page ? count.failed : page->records.empty() ? count.absent : count.found);
    }
    return count;
  }

  static std::string warnings_of(Store& store) {
    std::string text;
    for (const Error& warning : store.take_warnings()) text += warning.message + "\n";
    return text;
  }

  /// Says how many records are left, once the store's own counts have been seen to be right.
  std::size_t count_after_loss(const std::string& warning) {
    auto store = open();
    EXPECT_THAT(warnings_of(*store), HasSubstr(warning));
    const Count count = read_all(*store);
    EXPECT_EQ(count.failed, 0);
    EXPECT_EQ(store->usage().records, count.found);
    store.reset();
    store = open();
    EXPECT_EQ(warnings_of(*store), "");
    EXPECT_EQ(store->reclaim(kFarOff + 1, kCount).value(), count.found);
    EXPECT_EQ(store->usage().bytes, 0);
    return count.found;
  }

  std::size_t count_after_salvage() {
    const Salvage salvage = salvage_disk_store(folder).value();
    const auto store = open();
    const Count count = read_all(*store);
    EXPECT_EQ(count.failed, 0);
    EXPECT_EQ(salvage.records, count.found);
    EXPECT_EQ(store->usage().records, count.found);
    EXPECT_EQ(store->node_id(), node_id);
    EXPECT_TRUE(fs::exists(salvage.old_files / "IDENTITY"));
    return count.found;
  }

  TempDir dir;
  fs::path folder = dir / "records";
  std::vector<Record> records;
  Id node_id;
};

TEST_F(Damage, InATableIsNeverAbsenceAndSalvageKeepsTheRest) {
  write();
  open();
  flip_a_byte(largest(".sst"));
  const Count count = read_all(*open());
  EXPECT_GT(count.failed, 0);
  EXPECT_EQ(count.absent, 0);
  EXPECT_GE(count_after_salvage(), count.found);
  EXPECT_GT(count.found, kCount * 9 / 10);
}

TEST_F(Damage, InALargeValueCostsOnlyThatValue) {
  write(20'000);
  open();
  flip_a_byte(largest(".blob"));
  const Count count = read_all(*open());
  EXPECT_EQ(count.failed, 1);
  EXPECT_EQ(count.absent, 0);
  EXPECT_EQ(count_after_salvage(), kCount - 1);
}

TEST_F(Damage, ToTheManifestIsRefusedAndSalvageKeepsEverything) {
  const std::vector<std::function<void()>> harms{
      [&] { flip_a_byte(largest("MANIFEST")); },
      [&] { fs::resize_file(largest("MANIFEST"), fs::file_size(largest("MANIFEST")) - 20); },
      [&] { fs::remove(largest("MANIFEST")); }, [&] { fs::remove(folder / "CURRENT"); }};
  for (const auto& harm : harms) {
    fs::remove_all(folder);
    records.clear();
    write();
    open();
    harm();
    EXPECT_TRUE(fails(open_disk_store(folder), ErrorCode::local_failure, "dhttool salvage"));
    EXPECT_EQ(count_after_salvage(), kCount);
  }
}

TEST_F(Damage, InTheMiddleOfTheLogCostsOnlyThatPart) {
  write();
  flip_a_byte(largest(".log"));
  const std::size_t left = count_after_loss("write-ahead log is damaged");
  EXPECT_LT(left, kCount);
  EXPECT_GT(left, kCount * 9 / 10);
}

TEST_F(Damage, ALogThatIsCutShortIsReported) {
  write();
  fs::resize_file(largest(".log"), fs::file_size(largest(".log")) / 2);
  EXPECT_NEAR(count_after_loss("records, and had about 600"), 300, 5);
}

TEST_F(Damage, ALogThatIsMissingIsReported) {
  open();
  write();
  for (const fs::path& log : files(".log")) fs::remove(log);
  EXPECT_EQ(count_after_loss(
                "is missing, and the writes in that part are lost: it has 0 records, and had"),
            0);
}

TEST_F(Damage, ManyOpeningsLeaveFewFiles) {
  write();
  for (int opening = 0; opening < 30; ++opening) EXPECT_EQ(warnings_of(*open()), "");
  EXPECT_LE(files("").size(), 14);
  EXPECT_EQ(read_all(*open()).found, kCount);
}

TEST_F(Damage, ACopyUnderAnotherIdentityTakesANewIdAndKeepsItsRecords) {
  const auto id_under = [&](char owner) {
    const auto store = open();
    store->bind_to(PeerId::from_bytes("\x12\x20" + std::string(32, owner)).value(), false);
    return store->node_id();
  };
  write();
  EXPECT_EQ(id_under('a'), node_id);
  EXPECT_EQ(id_under('a'), node_id);
  const Id second = id_under('b');
  EXPECT_NE(second, node_id);
  EXPECT_EQ(id_under('b'), second);
  EXPECT_EQ(read_all(*open()).found, kCount);
}

}  // namespace
}  // namespace hivekad::test
