#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "models/sharing/downloads.hpp"
#include "models/sharing/uploads.hpp"

namespace hivekad::models {

/// One peer's part in the spreading of one model: what it has, takes and gives. On the loop only.
class Sharing {
 public:
  /// A peer that has the whole model never begins its downloads, and needs no options.
  Sharing(std::shared_ptr<service::Transport> transport, std::string digest,
          DownloadOptions options = {});
  Sharing(const Sharing&) = delete;
  Sharing& operator=(const Sharing&) = delete;
  ~Sharing() = default;

  /// Lets others fetch from this peer, and gives the door that they have to ask for.
  Result<std::uint32_t> open_door();
  void hold_manifest(std::string manifest);
  /// Hands on the chunks in `owned`, and fetches those in `missing`.
  void hold(std::shared_ptr<Shelf> shelf, Bits owned, const Bits& missing);
  /// It has to be called before this object is destroyed.
  void close();

  const Stock& stock() const { return *stock_; }
  Downloads& downloads() { return *downloads_; }
  Uploads& uploads() { return *uploads_; }

 private:
  std::shared_ptr<Stock> stock_;
  std::shared_ptr<Downloads> downloads_;
  std::shared_ptr<Uploads> uploads_;
};

}  // namespace hivekad::models
