#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hivekad/storage.hpp>

#include "storage/records.hpp"
#include "support/results.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

Receipt put(Store& store, const Record& record) {
  return store.put({&record, 1}, 0).at(0);
}

testing::AssertionResult holds_numbered(Store& store, int count) {
  for (int n = 0; n < count; n += 3) {
    const std::vector expected{numbered(n), numbered(n + 1), numbered(n + 2)};
    if (store.read(expected[0].key, 0)->records != expected) {
      return testing::AssertionFailure() << "lost records from " << n;
    }
  }
  return testing::AssertionSuccess();
}

/// A store_writer process.
class Writer {
 public:
  Writer(std::string folder, int first) : acknowledged_(first) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
    output_ = ends[0];
    std::string program = HIVEKAD_STORE_WRITER;
    std::string number = std::to_string(first);
    const std::array<char*, 4> argv{program.data(), folder.data(), number.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    EXPECT_EQ(posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
  }
  ~Writer() {
    kill();
    close(output_);
  }

  /// Says how many records were acknowledged: `count` or more, unless the process ended.
  int wait_for(int count) {
    while (acknowledged_ < count && read(output_, &acknowledged_, sizeof acknowledged_) > 0) {
    }
    return acknowledged_;
  }

  int kill() {
    if (pid_ > 0) {
      ::kill(pid_, SIGKILL);
      waitpid(std::exchange(pid_, 0), nullptr, 0);
    }
    return wait_for(std::numeric_limits<int>::max());
  }

 private:
  pid_t pid_ = 0;
  int output_;
  int acknowledged_;
};

template <class Condition>
bool eventually(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 120s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(100us);
  }
  return true;
}

class Disk : public testing::Test {
 protected:
  std::unique_ptr<Store> open(const StoreOptions& options = {}) {
    return open_disk_store(folder, options).value();
  }

  std::map<fs::path, std::string> contents() const {
    std::map<fs::path, std::string> files;
    for (const auto& file : fs::directory_iterator(folder)) {
      // An open store deletes its first manifest in the background.
      if (file.path().filename() == "MANIFEST-000001") continue;
      std::ostringstream bytes;
      bytes << file.last_write_time().time_since_epoch().count()
            << std::ifstream(file.path()).rdbuf();
      files[file.path()] = bytes.str();
    }
    return files;
  }

  void expect_refused_untouched(std::string_view text, const StoreOptions& options = {}) {
    const auto before = contents();
    const auto store = open_disk_store(folder, options);
    EXPECT_TRUE(fails(store, ErrorCode::local_failure, text));
    EXPECT_TRUE(fails(store, ErrorCode::local_failure, folder.string()));
    EXPECT_EQ(contents(), before);
  }

  std::uintmax_t bytes_on_disk() const {
    std::uintmax_t total = 0;
    for (const auto& file : fs::directory_iterator(folder)) {
      std::error_code gone;
      const auto size = file.file_size(gone);
      if (!gone) total += size;
    }
    return total;
  }

  TempDir dir;
  fs::path folder = dir / "records";
};

TEST_F(Disk, KeepsItsNodeIdOnlyWithItsRecords) {
  const Id first = open({.sync = true})->node_id();
  EXPECT_EQ(open()->node_id(), first);
  fs::remove_all(folder);
  EXPECT_NE(open()->node_id(), first);
}

TEST_F(Disk, KeepsEveryAcknowledgedRecordThroughSigkill) {
  int count = 0;
  for (const int more : {3, 30, 450, 600}) {
    Writer writer(folder, count);
    ASSERT_GE(writer.wait_for(count + more), count + more);
    count = writer.kill();
    const auto store = open();
    ASSERT_TRUE(holds_numbered(*store, count));
    // The batch that was under way is there whole or not at all.
    EXPECT_EQ(store->usage().records, count + store->read(numbered(count).key, 0)->records.size());
    EXPECT_EQ(store->usage().records % 3, 0U);
  }
}

TEST_F(Disk, OpensAfterACrashWhileItWasBeingMade) {
  for (const char* stage : {"HIVEKAD.new", "LOCK", "IDENTITY", "CURRENT", "HIVEKAD"}) {
    fs::remove_all(folder);
    Writer writer(folder, 0);
    ASSERT_TRUE(
        eventually([&] { return fs::exists(folder / stage) || fs::exists(folder / "HIVEKAD"); }));
    writer.kill();
    EXPECT_EQ(put(*open(), plain("k", 9)).verdict, Verdict::stored) << stage;
  }
  fs::remove_all(folder);
  fs::create_directory(folder);
  std::ofstream(folder / "HIVEKAD.new") << "hivek";
  const Id id = open()->node_id();
  EXPECT_EQ(open()->node_id(), id);
}

TEST_F(Disk, IsReadWhileAnotherProcessWrites) {
  Writer writer(folder, 0);
  for (const int count : {3, 420, 840}) {
    ASSERT_GE(writer.wait_for(count), count);
    EXPECT_TRUE(holds_numbered(*open({.read_only = true}), count));
    EXPECT_TRUE(fails(open_disk_store(folder), ErrorCode::local_failure, "in use"));
  }
}

TEST_F(Disk, ReadOnlyWritesNothing) {
  EXPECT_TRUE(fails(open_disk_store(folder, {.read_only = true}), ErrorCode::local_failure,
                    "there is no store"));
  ASSERT_TRUE(fs::create_directory(folder));
  expect_refused_untouched("there is no store", {.read_only = true});

  const auto owner = open();
  put(*owner, plain("k", 9));
  const auto before = contents();
  auto reader = open({.read_only = true});
  EXPECT_EQ(reader->keys({}, 9).value(), std::vector{Id::of("k")});
  EXPECT_EQ(put(*reader, plain("other", 9)).verdict, Verdict::failed);
  EXPECT_TRUE(fails(reader->reclaim(10, 9), ErrorCode::local_failure, "read-only"));
  reader.reset();
  EXPECT_EQ(contents(), before);
}

TEST_F(Disk, RefusesAFolderInUse) {
  const auto owner = open();
  expect_refused_untouched("in use");
}

TEST_F(Disk, RefusesAFormatThatItDoesNotKnow) {
  open();
  std::ofstream(folder / "HIVEKAD") << "hivekad store, format 3\n";
  expect_refused_untouched("has format 3, and this hivekad reads up to format 2");
  expect_refused_untouched("has format 3", {.read_only = true});
  std::ofstream(folder / "HIVEKAD") << "?";
  expect_refused_untouched("names no format");
}

TEST_F(Disk, RefusesWhatIsSomebodyElses) {
  open();
  fs::remove(folder / "HIVEKAD");
  expect_refused_untouched("another program's database");
  fs::remove_all(folder);
  fs::create_directory(folder);
  std::ofstream(folder / "thesis.tex") << "draft";
  expect_refused_untouched("other files, such as thesis.tex");
  EXPECT_TRUE(fails(open_disk_store(folder / "thesis.tex"), ErrorCode::local_failure, "folder"));
}

TEST_F(Disk, TakesAFreshVolume) {
  fs::create_directories(folder / "lost+found");
  std::ofstream(folder / ".keep") << "";
  EXPECT_TRUE(succeeds(open_disk_store(folder)));
}

TEST_F(Disk, DoesNotStartEmptyOverADamagedStore) {
  open();
  fs::remove(folder / "CURRENT");
  expect_refused_untouched("cannot open the store");
}

TEST_F(Disk, RefusesAnUnwritableFolder) {
  open();
  fs::permissions(dir.path(), fs::perms(0555));
  fs::permissions(folder, fs::perms(0555));
  for (const auto& file : fs::directory_iterator(folder)) fs::permissions(file, fs::perms(0644));
  // Permissions do not bind root.
  const uid_t user = geteuid();
  ASSERT_EQ(seteuid(user == 0 ? 65534 : user), 0);
  expect_refused_untouched("cannot write to the folder: Permission denied");
  EXPECT_TRUE(fails(open_disk_store(dir / "new"), ErrorCode::local_failure, "Permission denied"));
  EXPECT_TRUE(succeeds(open_disk_store(folder, {.read_only = true})));
  ASSERT_EQ(seteuid(user), 0);
  fs::permissions(dir.path(), fs::perms(0700));
  fs::permissions(folder, fs::perms(0700));
}

TEST_F(Disk, TakesReplacementsAfterItsBoundsWereLowered) {
  put(*open(), entry("k", 1, 9, 1000));
  const auto store = open({.max_bytes = 10, .max_subkeys = 0});
  EXPECT_EQ(put(*store, entry("k", 1, 10, 1000)).verdict, Verdict::stored);
  EXPECT_EQ(put(*store, plain("other", 10)).verdict, Verdict::over_limit);
}

TEST_F(Disk, ReportsAWriteErrorAndRecovers) {
  auto store = open();
  // A bound on file sizes stands in for a full disk, which only root could arrange.
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{500'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  int count = 0;
  Receipt first;
  while (count < 100 && (first = put(*store, numbered(count))).verdict == Verdict::stored) ++count;
  const Receipt second = put(*store, numbered(count));
  const bool still_reads = holds_numbered(*store, count / 3 * 3);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  std::signal(SIGXFSZ, handler);

  for (const Receipt& receipt : {first, second}) {
    EXPECT_EQ(receipt.verdict, Verdict::failed);
    EXPECT_NE(receipt.detail.find("File too large"), std::string::npos) << receipt.detail;
  }
  EXPECT_TRUE(still_reads);
  EXPECT_EQ(store->usage().records, static_cast<unsigned>(count));
  for (; count < 60; ++count) ASSERT_EQ(put(*store, numbered(count)).verdict, Verdict::stored);
  store.reset();
  store = open();
  EXPECT_TRUE(holds_numbered(*store, 60));
  EXPECT_EQ(store->usage().records, 60U);
}

TEST_F(Disk, GivesBackTheSpaceOfReclaimedRecords) {
  const auto store = open();
  for (int key = 0; key < 300; ++key) put(*store, plain(key, 9, 100'000));
  put(*store, plain("kept", 99));
  EXPECT_GT(bytes_on_disk(), 25'000'000U);
  // As in a node, reclaiming goes on after there is nothing left to find.
  EXPECT_TRUE(eventually(
      [&] { return store->reclaim(10, 50).value() == 0 && bytes_on_disk() < 2'000'000; }));
  EXPECT_EQ(store->keys({}, 9).value(), std::vector{Id::of("kept")});
}

}  // namespace
}  // namespace hivekad::test
