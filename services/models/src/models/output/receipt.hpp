#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "models/content/disk.hpp"
#include "models/content/manifest.hpp"
#include "models/offers/release.hpp"

namespace hivekad::models {

/// What an output remembers of the fetch that last changed it.
struct Receipt {
  struct File {
    Stamp stamp;
    /// False if the file was there already, with the right content.
    bool is_fetched = true;
  };

  Release release;
  /// Whose versions the output takes. Empty if anybody's.
  std::string owner;
  std::string manifest_bytes;
  std::shared_ptr<const Manifest> manifest;
  /// By their paths in the output. An output that is a file has the one path "".
  std::map<std::string, File> files;
  /// The inode of the output, which tells after a crash whether it has taken the old one's place.
  std::uint64_t inode = 0;

  static Result<Receipt> parse(std::string_view bytes);
  std::string serialize() const;
};

}  // namespace hivekad::models
