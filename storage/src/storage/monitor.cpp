#include "storage/monitor.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::storage {
namespace {

/// Of RocksDB's own, between two calls of take_warnings(). The first say the most.
constexpr std::size_t kMaxWarnings = 3;
constexpr std::size_t kMaxLineBytes = 512;

/// What later releases of RocksDB warn of when they open the sound files of an earlier one.
bool is_about_older_files(std::string_view line) {
  return line.find("Tail prefetch size") != line.npos ||
         line.find("epoch numbers are inferred") != line.npos;
}

}  // namespace

Error error_of(const rocksdb::Status& status, std::string_view what) {
  return fail(status.IsCorruption() ? ErrorCode::malformed : ErrorCode::local_failure, "{}: {}",
              what, printable(status.ToString()));
}

void Monitor::warn(Error warning) {
  const std::lock_guard lock(mutex_);
  const auto is_damage = [](const Error& error) { return error.code == ErrorCode::malformed; };
  if (!is_damage(warning) || std::ranges::none_of(warnings_, is_damage)) {
    warnings_.push_back(std::move(warning));
  }
}

std::vector<Error> Monitor::take_warnings() {
  const std::lock_guard lock(mutex_);
  return std::exchange(warnings_, {});
}

void Monitor::reset() {
  is_flushing_ = is_stalled_ = false;
  compactions_ = 0;
}

void Monitor::Logv(rocksdb::InfoLogLevel level, const char* format, va_list arguments) {
  if (level < rocksdb::WARN_LEVEL || level == rocksdb::HEADER_LEVEL) return;
  std::array<char, kMaxLineBytes> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  if (is_about_older_files(line.data())) return;
  const std::lock_guard lock(mutex_);
  if (warnings_.size() >= kMaxWarnings) return;
  warnings_.push_back(fail(ErrorCode::local_failure, "RocksDB: {}", printable(line.data())));
}

void Monitor::OnFlushCompleted(rocksdb::DB* /*db*/, const rocksdb::FlushJobInfo& /*info*/) {
  on_files_changed_();
  is_flushing_ = false;
}

void Monitor::OnCompactionBegin(rocksdb::DB* /*db*/, const rocksdb::CompactionJobInfo& /*info*/) {
  ++compactions_;
}

void Monitor::OnCompactionCompleted(rocksdb::DB* /*db*/,
                                    const rocksdb::CompactionJobInfo& /*info*/) {
  on_files_changed_();
  --compactions_;
}

void Monitor::OnStallConditionsChanged(const rocksdb::WriteStallInfo& info) {
  is_stalled_ = info.condition.cur != rocksdb::WriteStallCondition::kNormal;
}

void Monitor::OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/,
                                rocksdb::Status* status) {
  if (status->IsCorruption()) warn(error_of(*status, "cannot rewrite the store's files"));
}

}  // namespace hivekad::storage
