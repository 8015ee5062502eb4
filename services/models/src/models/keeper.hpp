#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "models/offers/announcement.hpp"
#include "models/transfer.hpp"

namespace hivekad::models {

/// Serves a model that this peer has, and keeps its offer true, on a thread of its own.
class Keeper {
 public:
  struct Terms {
    Release release;
    std::uint32_t door = 0;
    Duration ttl = ServeOptions().ttl;
    /// Fails once the model can no longer be served. It may be empty.
    std::function<Result<>()> check_model;
    /// As in ServeOptions.
    std::function<void(const Result<>&)> on_offer;
  };

  Keeper(Node& node, std::unique_ptr<Transfer> transfer, Terms terms);

  /// Call one of these two, once. The first returns when the offer is stored.
  Result<> offer(const CallOptions& options);
  /// Keeps an offer only while few others do. Fetchers find the rest through those few, so the
  /// DHT's work does not grow with the crowd.
  void volunteer();

  /// These are as in ServedModel.
  Result<> status() const;
  Result<> offer_status() const;

 private:
  void watch(const std::stop_token& stop);
  Announcement& announce();
  void reconsider(const std::stop_token& stop);
  void note_offer(const Result<>& status);

  Node node_;
  std::unique_ptr<Transfer> transfer_;
  Terms terms_;
  std::optional<Announcement> announcement_;
  /// Set for a volunteer.
  std::optional<Instant> next_count_;

  mutable std::mutex mutex_;
  Result<> status_;
  Result<> offer_status_;

  std::jthread watcher_;
};

}  // namespace hivekad::models
