#include "models/content_shelf.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

namespace hivekad::models {

ContentShelf::ContentShelf(Node& node, std::shared_ptr<const Manifest> manifest, Content content)
    : node_(node),
      manifest_(std::move(manifest)),
      content_(std::move(content)),
      threads_(std::make_unique<boost::asio::thread_pool>(
          std::clamp(std::thread::hardware_concurrency(), 2U, 4U))) {}

ContentShelf::~ContentShelf() = default;

template <class T>
Task<T> ContentShelf::offload(std::function<T()> work) {
  return Task<T>::from_callback([&](Callback<T> done) {
    boost::asio::post(*threads_, [this, work = std::move(work), done = std::move(done)]() mutable {
      node_.post(
          [outcome = work(), done = std::move(done)]() mutable { done(std::move(outcome)); });
    });
  });
}

Task<Result<std::string>> ContentShelf::read(ChunkNumber chunk) {
  return offload<Result<std::string>>([this, chunk]() -> Result<std::string> {
    std::string message = message_of(Say::chunk);
    message.resize(1 + size_of(chunk));
    const auto done =
        content_.read_checked(*manifest_, manifest_->chunks[chunk], std::span(message).subspan(1));
    if (!done) return done.error();
    return message;
  });
}

Task<Result<>> ContentShelf::write(ChunkNumber chunk, std::string message) {
  return offload<Result<>>([this, chunk, message = std::move(message)]() -> Result<> {
    const Manifest::Chunk& place = manifest_->chunks[chunk];
    const std::string_view bytes = std::string_view(message).substr(1);
    if (place.matches(bytes)) return content_.write(place.begin, bytes);
    return fail(ErrorCode::malformed, "it sent wrong bytes for chunk {}", chunk);
  });
}

void ContentShelf::close() {
  threads_->join();
  content_ = {};
}

}  // namespace hivekad::models
