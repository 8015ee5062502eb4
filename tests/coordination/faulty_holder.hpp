#pragma once

#include <functional>
#include <string>
#include <utility>

#include <hivekad/endpoint.hpp>

#include "models/offers.hpp"
#include "models/source.hpp"

namespace hivekad::test {

/// Serves a model, but shows each reply to `tamper` first, with the number of chunks that it was
/// asked for on that stream: 0 for the manifest. If that gives false, the reply is never sent.
class FaultyHolder {
 public:
  using Tamper = std::function<bool(int count, std::string& reply)>;

  FaultyHolder(Node node, models::Source source, const Tamper& tamper)
      : node_(std::move(node)), source_(std::move(source)), endpoint_(node_) {
    const auto answer = [this, tamper](const Caller&, Stream& stream) {
      int count = 0;
      while (const auto request = stream.receive({.timeout = std::chrono::minutes(5)})) {
        std::string reply = source_.manifest_bytes();
        if (!request->is_none()) source_.read(request->as<std::int64_t>(), reply).value();
        if (tamper(request->is_none() ? 0 : ++count, reply)) stream.send_bytes(reply).value();
      }
    };
    endpoint_.add_stream_handler(models::handler_name(info()), answer).value();
    lease_ = offer_as(info().schema_hash);
  }

  Lease offer_as(const Bytes& schema_hash) {
    const ModelOffer offer{info(), peer(), node_.addresses()};
    return node_
        .keep_alive(schema_hash, models::value_of(offer), {.subkey = models::subkey_of(offer)})
        .value();
  }

  const ModelInfo& info() const { return source_.info(); }
  const PeerId& peer() const { return node_.peer_id(); }

 private:
  Node node_;
  models::Source source_;
  Endpoint endpoint_;
  Lease lease_;
};

}  // namespace hivekad::test
