#include "storage/tally.hpp"

#include <charconv>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <hivekad/files.hpp>

#include "storage/format.hpp"

namespace hivekad::storage {
namespace {

constexpr const char* kName = "HIVEKAD.tally";
constexpr std::string_view kManifestPrefix = "MANIFEST-";
constexpr std::uint64_t kMostUnnotedRows = 64;
constexpr auto kQuickSuccession = std::chrono::milliseconds(100);

/// The places of the file's numbers.
enum : std::size_t { kSequence, kRecords, kManifestNumber, kManifestBytes, kRebuild, kNumbers };

}  // namespace

Tally::Tally(std::filesystem::path folder) : folder_(std::move(folder)) {
  auto content = read_file(folder_ / kName, 8 * kNumbers);
  if (!content) return;
  content->resize(8 * kNumbers);
  const auto number = [&](std::size_t place) { return decode_number(*content, place); };
  progress_ = {number(kSequence), number(kRecords)};
  manifest_ = {number(kManifestNumber), number(kManifestBytes)};
  needs_rebuild_ = number(kRebuild) != 0;
}

bool Tally::is_manifest_cut_short() const {
  const Manifest current = current_manifest();
  return current.number == manifest_.number && current.bytes < manifest_.bytes;
}

void Tally::open() {
  if (!file_)
    file_.emplace(::open((folder_ / kName).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
}

void Tally::note(const Progress& progress) {
  write(kSequence, {progress.sequence, progress.records});
  noted_sequence_ = progress.sequence;
  noted_at_ = std::chrono::steady_clock::now();
  unnoted_.reset();
}

void Tally::note_now_and_then(const Progress& progress) {
  unnoted_ = progress;
  if (progress.sequence - noted_sequence_ >= kMostUnnotedRows ||
      std::chrono::steady_clock::now() - noted_at_ >= kQuickSuccession) {
    catch_up();
  }
}

void Tally::catch_up() {
  if (unnoted_) note(Progress(*unnoted_));
}

void Tally::note_manifest() const {
  const auto [number, bytes] = current_manifest();
  // Its end may be an edit that RocksDB has yet to sync, and that a power cut would take.
  const Descriptor manifest(::open(manifest_path(number).c_str(), O_RDONLY | O_CLOEXEC));
  if (fdatasync(manifest.get()) == 0) write(kManifestNumber, {number, bytes});
}

void Tally::note_rebuild(bool is_needed) {
  needs_rebuild_ = is_needed;
  write(kRebuild, {is_needed ? 1U : 0U});
  if (file_) fsync(file_->get());
}

std::filesystem::path Tally::manifest_path(std::uint64_t number) const {
  return folder_ / fmt::format("{}{:06}", kManifestPrefix, number);
}

Tally::Manifest Tally::current_manifest() const {
  const auto name = read_file(folder_ / "CURRENT", 64);
  if (!name || !name->starts_with(kManifestPrefix)) return {};
  Manifest manifest;
  std::from_chars(name->data() + kManifestPrefix.size(), name->data() + name->size(),
                  manifest.number);
  std::error_code error;
  manifest.bytes = std::filesystem::file_size(manifest_path(manifest.number), error);
  return error ? Manifest() : manifest;
}

void Tally::write(std::size_t first, std::initializer_list<std::uint64_t> numbers) const {
  if (!file_) return;
  const std::string bytes = encode_numbers(numbers);
  std::ignore = pwrite(file_->get(), bytes.data(), bytes.size(), static_cast<off_t>(8 * first));
}

}  // namespace hivekad::storage
