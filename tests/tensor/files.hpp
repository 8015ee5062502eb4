#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <hivekad/schema.hpp>
#include <hivekad/value.hpp>

#include "support/results.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {

namespace fs = std::filesystem;
using Schema = std::vector<TensorDescription>;

inline constexpr auto kInvalid = ErrorCode::invalid_argument;

inline std::string with_length(const std::string& header, int length_bytes) {
  std::string length;
  for (int i = 0; i < length_bytes; ++i) length += static_cast<char>(header.size() >> (8 * i));
  return length + header;
}

/// Writes tensor files into a temporary folder.
class Files : public testing::Test {
 protected:
  /// The zeros after the content take no space.
  fs::path write(const fs::path& name, const std::string& content, std::int64_t zeros = 0) {
    const fs::path path = dir / name;
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << content;
    fs::resize_file(path, content.size() + zeros);
    return path;
  }

  fs::path write_safetensors(const fs::path& name, const Schema& tensors) {
    std::string header = R"({"__metadata__":{"format":"pt"})";
    std::int64_t end = 0;
    for (const auto& tensor : tensors) {
      const bool wide = tensor.dtype == DType::int64;
      std::int64_t bytes = wide ? 8 : 4;
      for (const auto length : tensor.shape) bytes *= length;
      header += fmt::format(R"(,"{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                            tensor.name, wide ? "I64" : "F32",
                            Value(List(tensor.shape.begin(), tensor.shape.end())).to_literal(), end,
                            end + bytes);
      end += bytes;
    }
    return write(name, with_length(header + "}  ", 8), end);
  }

  static std::string hash_of(const fs::path& path, const SchemaOptions& options = {}) {
    const auto schema = read_schema(path, options);
    return schema ? schema_hash(*schema).hex() : schema.error().message;
  }

  static testing::AssertionResult refused(const fs::path& path, std::string_view text) {
    const auto schema = read_schema(path);
    if (!schema && (!schema.error().message.starts_with(path.string() + ": ") ||
                    schema.error().message.find_first_of("\n\x1b") != std::string::npos)) {
      return testing::AssertionFailure() << "not a line with the path: " << schema.error().message;
    }
    return fails(schema, ErrorCode::invalid_argument, text);
  }

  TempDir dir;
};

}  // namespace hivekad::test
