#pragma once

#include <functional>
#include <string>
#include <utility>

#include <hivekad/endpoint.hpp>

#include "models/content/source.hpp"
#include "models/offers/announcement.hpp"

namespace hivekad::test {

/// Serves a model, but shows each reply to `tamper` first, with the number of chunks that it was
/// asked for on that stream: 0 for the manifest. If that gives false, the reply is never sent.
class FaultyHolder {
 public:
  using Tamper = std::function<bool(int count, std::string& reply)>;

  /// `relabel` may change what it says of the model.
  FaultyHolder(Node node, models::Source source, Tamper tamper,
               const std::function<void(ModelInfo&)>& relabel = {})
      : node_(std::move(node)),
        source_(std::move(source)),
        tamper_(std::move(tamper)),
        info_(source_.manifest->info(models::hash_of(source_.manifest_bytes))),
        endpoint_(node_) {
    if (relabel) relabel(info_);
    const auto handler = [this](const Caller&, Stream& stream) { serve(stream); };
    endpoint_.add_stream_handler(models::handler_name(info_.digest.str(), 0), handler).value();
    announcement_.emplace(node_, models::Offer{{info_}}, std::chrono::seconds(30));
    announcement_->store({}).value();
  }

  const ModelInfo& info() const { return info_; }
  const PeerId& peer() const { return node_.peer_id(); }

 private:
  using Say = models::Say;

  void serve(Stream& stream) const {
    const auto say = [&](Say kind, std::string_view bytes = {}) {
      stream.send_bytes(models::message_of(kind, bytes)).value();
    };
    say(Say::has_all);
    int count = 0;
    while (const auto bytes = stream.receive_bytes({.timeout = std::chrono::minutes(5)})) {
      const models::Message message = models::Message::parse(*bytes).value();
      if (message.kind == Say::hello) say(Say::peers);
      if (message.kind == Say::send_suggestions) say(Say::choose);
      if (std::string reply = source_.manifest_bytes;
          message.kind == Say::send_manifest && tamper_(0, reply)) {
        say(Say::manifest, reply);
        say(Say::manifest);
      }
      if (message.kind != Say::send_chunks) continue;
      for (const auto number : message.numbers) {
        const auto& chunk = source_.manifest->chunks.at(number);
        std::string reply(chunk.size, '\0');
        source_.content.read(chunk.begin, reply).value();
        if (tamper_(++count, reply)) say(Say::chunk, reply);
      }
    }
  }

  Node node_;
  models::Source source_;
  Tamper tamper_;
  ModelInfo info_;
  Endpoint endpoint_;
  std::optional<models::Announcement> announcement_;
};

}  // namespace hivekad::test
