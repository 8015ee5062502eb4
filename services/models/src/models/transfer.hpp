#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/models.hpp>

#include "models/content_shelf.hpp"
#include "models/sharing/sharing.hpp"
#include "service/node_transport.hpp"

namespace hivekad::models {

/// Sharing on a real node, with calls that block. Its destructor ends all of its links.
class Transfer {
 public:
  Transfer(Node& node, const Bytes& digest, const FetchOptions& options = {});
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  Result<std::uint32_t> open_door();
  void hold_manifest(std::string manifest);
  /// Hands on the chunks in `owned`, and fetches the others that have a place in the content.
  void hold(std::shared_ptr<const Manifest> manifest, Content content, Bits owned);

  /// Links to these holders, and to those that they and the DHT name.
  void begin(const std::vector<Contact>& holders);
  /// These two call the options' `on_drop`, and heed their `stop`.
  Result<std::string> wait_for_manifest(const FetchOptions& options);
  /// `report` gets the number of bytes that have come.
  Result<> wait_for_chunks(const FetchOptions& options,
                           const std::function<void(std::uint64_t)>& report);
  /// How many bytes each holder has sent.
  std::map<PeerId, std::uint64_t> shares();

  /// Stays for the other fetchers, who may have no other source for some chunk.
  void linger(const std::stop_token& stop);
  void stop_serving();
  bool has_met_crowd();
  bool has_all();
  /// Fails once a chunk could not be read. Nothing is served after that.
  Result<> status();

 private:
  using Wait = Task<Result<>> (Downloads::*)(const WaitOptions&);
  Result<> wait(Wait step, const FetchOptions& options,
                const std::function<void(std::uint64_t)>& report);

  std::shared_ptr<service::NodeTransport> transport_;
  Node& node_;
  Instant began_ = Instant::clock::now();
  std::shared_ptr<ContentShelf> shelf_;
  Sharing sharing_;
};

}  // namespace hivekad::models
