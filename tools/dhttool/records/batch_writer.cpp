#include "dhttool/records/batch_writer.hpp"

#include <hivekad/storage.hpp>

namespace hivekad::tools {
namespace {

/// A batch costs one wait for the disk, and RocksDB takes the sorted rows of a large one faster.
/// Beyond the size of its write buffer, that gains nothing more.
constexpr std::size_t kBatchBytes = 8 << 20;

}  // namespace

Result<> BatchWriter::add(std::vector<Record> records) {
  for (Record& record : records) {
    gathered_bytes_ += record.subkey.size() + record.value.size() + StoreOptions::kRecordOverhead;
    gathered_.push_back(std::move(record));
  }
  return gathered_bytes_ < kBatchBytes ? outcome_ : write_gathered();
}

Result<> BatchWriter::finish() {
  const Result<> begun = write_gathered();
  return begun ? wait() : begun;
}

Result<> BatchWriter::wait() {
  if (writing_.valid()) outcome_ = writing_.get();
  return outcome_;
}

Result<> BatchWriter::write_gathered() {
  if (!wait() || gathered_.empty()) return outcome_;
  gathered_bytes_ = 0;
  writing_ = std::async(std::launch::async, std::cref(write_), std::exchange(gathered_, {}));
  return {};
}

}  // namespace hivekad::tools
