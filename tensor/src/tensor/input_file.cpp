#include "tensor/input_file.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace hivekad::tensor {

Result<InputFile> InputFile::open(const std::filesystem::path& path) {
  InputFile file;
  std::error_code error;
  file.size_ = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) return bad_input("not a regular file");
  if (!error) {
    file.stream_.open(path, std::ios::binary);
    if (!file.stream_) error.assign(errno, std::generic_category());
  }
  if (error) return bad_input("cannot open it: {}", error.message());
  if (file.size_ == 0) return bad_input("the file is empty");

  auto head = file.read_header(0, std::min<std::uint64_t>(file.size_, 512));
  if (!head) return head.error();
  file.head_ = std::move(*head);
  return file;
}

Result<std::string> InputFile::read_header(std::uint64_t offset, std::uint64_t count) {
  if (count > kMaxHeaderBytes) {
    return bad_input("its header takes {} bytes, and the most is {}", count, kMaxHeaderBytes);
  }
  if (auto there = require(offset, count); !there) return there.error();
  std::string bytes(count, '\0');
  stream_.seekg(static_cast<std::streamoff>(offset));
  if (!stream_.read(bytes.data(), static_cast<std::streamsize>(count))) {
    return bad_input("cannot read {} bytes at byte {}", count, offset);
  }
  return bytes;
}

Result<> InputFile::require(std::uint64_t offset, std::uint64_t count) const {
  if (offset <= size_ && count <= size_ - offset) return {};
  return bad_input("the file is truncated: it has {} bytes, and needs {}", size_, offset + count);
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    number |= std::uint64_t{static_cast<std::uint8_t>(bytes[i])} << (8 * i);
  }
  return number;
}

}  // namespace hivekad::tensor
