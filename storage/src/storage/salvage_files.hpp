#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

// Reads rows out of RocksDB's files one by one, with no manifest, and past any damage. Each of
// these returns whether all of the file could be read.

namespace hivekad::storage {

using RowSink = std::function<void(std::string_view row, std::string_view content)>;

/// The rows from `from` up to `to`. A row whose content is in a blob file counts as damage.
bool read_table_file(const std::filesystem::path& file, std::string_view from, std::string_view to,
                     const RowSink& take);

bool read_blob_file(const std::filesystem::path& file, const RowSink& take);

/// `scratch` is a folder that this may make and delete.
bool read_log_file(const std::filesystem::path& file, const std::filesystem::path& scratch,
                   const RowSink& take);

}  // namespace hivekad::storage
