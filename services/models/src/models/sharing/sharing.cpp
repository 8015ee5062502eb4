#include "models/sharing/sharing.hpp"

#include <utility>

namespace hivekad::models {

// Neither side calls its hooks once it is closed, so they may point at this object.
Sharing::Sharing(std::shared_ptr<service::Transport> transport, std::string digest,
                 DownloadOptions options)
    : stock_(std::make_shared<Stock>(Stock{std::move(transport), std::move(digest)})),
      downloads_(std::make_shared<Downloads>(
          stock_, std::move(options),
          Downloads::Hooks{[this] { uploads_->catch_up(); },
                           [this](ChunkNumber chunk) { uploads_->announce(chunk); }})),
      uploads_(std::make_shared<Uploads>(
          stock_, Uploads::Hooks{[this](const Contact& fetcher) { downloads_->meet(fetcher); },
                                 [this](const Contact::Key& peer, ChunkNumber chunk) {
                                   return downloads_->is_known_to_have(peer, chunk);
                                 }})) {}

Result<std::uint32_t> Sharing::open_door() {
  const auto door = static_cast<std::uint32_t>(stock_->transport->random());
  // The transport keeps this, and so it must not keep the transport.
  const auto accept = [weak = std::weak_ptr(uploads_)](std::shared_ptr<service::Channel> channel) {
    const auto uploads = weak.lock();
    uploads ? uploads->accept(std::move(channel)) : channel->close();
  };
  const auto added = stock_->transport->accept(handler_name(stock_->digest, door), accept);
  if (!added) return added.error();
  stock_->door = door;
  return door;
}

void Sharing::hold_manifest(std::string manifest) {
  stock_->manifest = std::move(manifest);
}

void Sharing::hold(std::shared_ptr<Shelf> shelf, Bits owned, const Bits& missing) {
  stock_->shelf = std::move(shelf);
  stock_->owned = std::move(owned);
  uploads_->catch_up();
  downloads_->fetch(missing);
}

void Sharing::close() {
  downloads_->close();
  uploads_->close();
}

}  // namespace hivekad::models
