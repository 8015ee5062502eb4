#include "dhttool/records/backup_file.hpp"

#include <cerrno>
#include <cstring>

#include <openssl/sha.h>

#include <hivekad/errors.hpp>

#include "common/record_pages.hpp"

namespace hivekad::tools {
namespace {

// The whole file is msgpack, in these fixed spellings.
constexpr std::string_view kName = "\xafhivekad-records";
constexpr char kVersion = 2;
constexpr char kBin32 = '\xc6';
constexpr std::string_view kBinOf32Bytes = "\xc4\x20";

constexpr std::size_t kLengthBytes = 4;
/// Above a page that has the largest floor and the largest record after it.
constexpr std::size_t kMaxBlockBytes = std::size_t{128} << 20;

/// Each covers the one before it, so a block that is missing or out of place shows too.
std::string checksum_after(const std::string& previous, const std::string& block) {
  const std::string both = previous + block;
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(both.data()), both.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return hash;
}

}  // namespace

Result<> BackupWriter::begin(const Id& node_id, UnixTime now) {
  if (auto written = output_(std::string(kName) + kVersion); !written) return written;
  return write_block(Map{{"node_id", node_id.hex()}, {"time", now}});
}

Result<> BackupWriter::add(std::vector<Record> records) {
  if (records.empty()) return {};
  records_ += records.size();
  return write_block(to_rows(std::move(records)));
}

Result<> BackupWriter::end() {
  return write_block(Map{{"records", records_}});
}

Result<> BackupWriter::write_block(const Value& content) {
  const std::string block = content.to_msgpack();
  checksum_ = checksum_after(checksum_, block);
  std::string bytes(1, kBin32);
  for (std::size_t i = kLengthBytes; i-- > 0;) bytes += static_cast<char>(block.size() >> (8 * i));
  return output_(bytes.append(block).append(kBinOf32Bytes).append(checksum_));
}

Result<> BackupReader::begin() {
  std::string name(kName.size(), '\0');
  offset_ = std::fread(name.data(), 1, name.size(), file_);
  name.resize(offset_);
  if (std::ferror(file_) != 0) return Error{ErrorCode::invalid_argument, std::strerror(errno)};
  if (name.empty()) return Error{ErrorCode::invalid_argument, "it is empty"};
  if (!kName.starts_with(name)) {
    return Error{ErrorCode::invalid_argument,
                 "it is not a file that dhttool export wrote (if it is compressed, unpack it)"};
  }
  const auto version = read(1);
  if (!version) return version.error();
  if (version->front() < 1 || version->front() > kVersion) {
    return fail(ErrorCode::invalid_argument,
                "it is in format {}, and this release reads only up to {}",
                static_cast<unsigned char>(version->front()), int{kVersion});
  }
  const auto header = read_block();
  if (!header) return header.error();
  return header->get_if<Map>() != nullptr ? Result<>() : damaged("is no header");
}

Result<std::optional<std::vector<Record>>> BackupReader::next() {
  const auto block = read_block();
  if (!block) return block.error();
  if (const auto* summary = block->get_if<Map>()) {
    if (const auto ended = check_end(*summary); !ended) return ended.error();
    return std::nullopt;
  }
  auto records = from_rows(*block);
  if (!records) return damaged("makes no sense: " + records.error().message);
  records_ += records->size();
  return std::move(*records);
}

Result<> BackupReader::check_end(const Map& summary) {
  const Value* count = summary.find("records");
  if (count == nullptr || *count != records_) return damaged("has the wrong count of records");
  if (std::fgetc(file_) == EOF) return {};
  return fail(ErrorCode::invalid_argument, "more follows its end at byte {}", offset_);
}

Result<Value> BackupReader::read_block() {
  block_offset_ = offset_;
  const auto head = read(1 + kLengthBytes);
  if (!head) return head.error();
  std::size_t size = 0;
  for (const unsigned char byte : head->substr(1)) size = size << 8 | byte;
  if (head->front() != kBin32 || size > kMaxBlockBytes) return damaged("has no proper length");
  const auto block = read(size);
  if (!block) return block.error();
  checksum_ = checksum_after(checksum_, *block);
  const auto tail = read(kBinOf32Bytes.size() + checksum_.size());
  if (!tail) return tail.error();
  if (*tail != std::string(kBinOf32Bytes) + checksum_) return damaged("fails its checksum");
  auto content = Value::from_msgpack(*block);
  return content ? std::move(content) : damaged("makes no sense: " + content.error().message);
}

Result<std::string> BackupReader::read(std::size_t size) {
  std::string bytes(size, '\0');
  const std::size_t got = std::fread(bytes.data(), 1, size, file_);
  offset_ += got;
  if (got == size) return bytes;
  if (std::ferror(file_) != 0) return Error{ErrorCode::invalid_argument, std::strerror(errno)};
  return fail(ErrorCode::invalid_argument, "it is cut short at byte {}", offset_);
}

Error BackupReader::damaged(std::string_view why) const {
  return fail(ErrorCode::invalid_argument, "it is damaged: the block at byte {} {}", block_offset_,
              why);
}

}  // namespace hivekad::tools
