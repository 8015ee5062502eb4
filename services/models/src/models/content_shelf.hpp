#pragma once

#include <functional>
#include <memory>

#include <hivekad/node.hpp>

#include "models/content/content.hpp"
#include "models/sharing/stock.hpp"

namespace boost::asio {
class thread_pool;
}

namespace hivekad::models {

/// Reads, checks and writes chunks on threads of its own, so that no disk holds up the loop.
class ContentShelf final : public Shelf {
 public:
  ContentShelf(Node& node, std::shared_ptr<const Manifest> manifest, Content content);
  ContentShelf(const ContentShelf&) = delete;
  ContentShelf& operator=(const ContentShelf&) = delete;
  ~ContentShelf() override;

  std::size_t size_of(ChunkNumber chunk) const override { return manifest_->chunks[chunk].size; }
  Task<Result<std::string>> read(ChunkNumber chunk) override;
  Task<Result<>> write(ChunkNumber chunk, std::string message) override;

  /// Call off the loop, after the last read and write have begun. It waits for them, and then frees
  /// the content, which may block too.
  void close();

 private:
  template <class T>
  Task<T> offload(std::function<T()> work);

  Node& node_;
  std::shared_ptr<const Manifest> manifest_;
  Content content_;
  std::unique_ptr<boost::asio::thread_pool> threads_;
};

}  // namespace hivekad::models
