#include "storage/frozen_files.hpp"

#include <algorithm>
#include <cerrno>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace hivekad::storage {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

/// Freezing starts again if the owner adds or deletes a file meanwhile, this many times.
constexpr int kAttempts = 200;

/// RocksDB only appends to files, so an open one and its size are a copy of it.
struct OpenFile {
  Descriptor descriptor;
  std::uint64_t size = 0;

  void note_size() {
    struct stat facts{};
    size = fstat(descriptor.get(), &facts) == 0 ? facts.st_size : 0;
  }

  IOStatus read(std::uint64_t offset, std::size_t count, Slice* result, char* scratch) const {
    count = std::min(count, size - std::min(size, offset));
    std::size_t done = 0;
    while (done < count) {
      const auto got =
          pread(descriptor.get(), scratch + done, count - done, static_cast<off_t>(offset + done));
      if (got < 0) return IOStatus::IOError(std::generic_category().message(errno));
      if (got == 0) break;
      done += static_cast<std::size_t>(got);
    }
    *result = {scratch, done};
    return IOStatus::OK();
  }
};

/// By name. Null for a file that could not be held open, which is then read from the folder.
using OpenFiles = std::map<std::string, std::shared_ptr<OpenFile>>;

class RandomAccessFile final : public rocksdb::FSRandomAccessFile {
 public:
  explicit RandomAccessFile(std::shared_ptr<OpenFile> file) : file_(std::move(file)) {}

  IOStatus Read(std::uint64_t offset, std::size_t count, const IOOptions& /*options*/,
                Slice* result, char* scratch, IODebugContext* /*debug*/) const override {
    return file_->read(offset, count, result, scratch);
  }

 private:
  std::shared_ptr<OpenFile> file_;
};

class SequentialFile final : public rocksdb::FSSequentialFile {
 public:
  explicit SequentialFile(std::shared_ptr<OpenFile> file) : file_(std::move(file)) {}

  IOStatus Read(std::size_t count, const IOOptions& /*options*/, Slice* result, char* scratch,
                IODebugContext* /*debug*/) override {
    IOStatus status = file_->read(offset_, count, result, scratch);
    if (status.ok()) offset_ += result->size();
    return status;
  }

  IOStatus Skip(std::uint64_t count) override {
    offset_ += count;
    return IOStatus::OK();
  }

 private:
  std::shared_ptr<OpenFile> file_;
  std::uint64_t offset_ = 0;
};

class FrozenFiles final : public rocksdb::FileSystemWrapper {
 public:
  explicit FrozenFiles(OpenFiles files)
      : FileSystemWrapper(rocksdb::FileSystem::Default()), files_(std::move(files)) {}

  const char* Name() const override { return "FrozenFiles"; }

  IOStatus GetChildren(const std::string& /*folder*/, const IOOptions& /*options*/,
                       std::vector<std::string>* names, IODebugContext* /*debug*/) override {
    names->clear();
    for (const auto& [name, file] : files_) names->push_back(name);
    return IOStatus::OK();
  }

  IOStatus FileExists(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    return find(path) ? IOStatus::OK() : target()->FileExists(path, options, debug);
  }

  IOStatus GetFileSize(const std::string& path, const IOOptions& options, std::uint64_t* size,
                       IODebugContext* debug) override {
    const auto file = find(path);
    if (!file) return target()->GetFileSize(path, options, size, debug);
    *size = file->size;
    return IOStatus::OK();
  }

  IOStatus NewSequentialFile(const std::string& path, const rocksdb::FileOptions& options,
                             std::unique_ptr<rocksdb::FSSequentialFile>* result,
                             IODebugContext* debug) override {
    const auto file = find(path);
    if (!file) return target()->NewSequentialFile(path, options, result, debug);
    *result = std::make_unique<SequentialFile>(file);
    return IOStatus::OK();
  }

  IOStatus NewRandomAccessFile(const std::string& path, const rocksdb::FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* result,
                               IODebugContext* debug) override {
    const auto file = find(path);
    if (!file) return target()->NewRandomAccessFile(path, options, result, debug);
    *result = std::make_unique<RandomAccessFile>(file);
    return IOStatus::OK();
  }

 private:
  std::shared_ptr<OpenFile> find(const std::string& path) const {
    const auto found = files_.find(std::filesystem::path(path).filename());
    return found == files_.end() ? nullptr : found->second;
  }

  const OpenFiles files_;
};

bool is_bulk(const std::string& name) {
  return name.ends_with(".sst") || name.ends_with(".blob");
}

/// Tables and blob files never change their content under one name, so those in `earlier` will do.
OpenFiles open_all(const Folder& folder, const std::vector<std::string>& names, OpenFiles earlier) {
  // The rest of the process needs descriptors too.
  auto allowance = static_cast<std::size_t>(sysconf(_SC_OPEN_MAX)) / 2;
  OpenFiles files;
  for (const std::string& name : names) {
    auto& file = files[name];
    // Closing any descriptor of the lock file would end this process's lock on it.
    if (name == "LOCK" || (is_bulk(name) && allowance == 0)) continue;
    if (is_bulk(name)) {
      --allowance;
      file = std::move(earlier[name]);
    }
    if (file) continue;
    Descriptor opened(open((folder.path() / name).c_str(), O_RDONLY | O_CLOEXEC));
    if (opened.get() >= 0) file = std::make_shared<OpenFile>(OpenFile{std::move(opened)});
  }
  return files;
}

}  // namespace

std::shared_ptr<rocksdb::FileSystem> freeze(const Folder& folder) {
  OpenFiles files;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::vector<std::string> names = folder.names();
    files = open_all(folder, names, std::move(files));
    // The manifest comes first, so that all that it names is whole.
    for (const bool is_manifest : {true, false}) {
      for (const auto& [name, file] : files) {
        if (file && name.starts_with("MANIFEST") == is_manifest) file->note_size();
      }
    }
    if (folder.names() == names) return std::make_shared<FrozenFiles>(std::move(files));
  }
  throw Exception(
      {ErrorCode::local_failure, "its files change faster than they can be opened; try again"});
}

}  // namespace hivekad::storage
