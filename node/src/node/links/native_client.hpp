#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "dht/dht.hpp"
#include "net/host.hpp"

namespace hivekad::node {

/// Sends native requests: one long-lived stream for each peer, with any number under way on it.
class NativeClient {
 public:
  NativeClient(net::Loop& loop, net::Host& host, dht::Dht& dht, std::size_t max_message_bytes)
      : host_(host),
        dht_(dht),
        max_message_bytes_(max_message_bytes),
        report_(loop, [this] { report_refusals(); }) {}

  bool has_stream_to(const PeerId& peer) const { return links_.contains(peer); }
  void send(const PeerId& to, dht::RequestId id, const dht::Request& request);

  /// Forgets the stream and its requests, without telling the DHT.
  void drop(const PeerId& peer) { links_.erase(peer); }

 private:
  struct Link {
    net::Stream stream;
    /// Kept until answered, to be sent again if the stream turns out to have been dead.
    std::map<dht::RequestId, std::string> unanswered;
    /// Requests after this one are waiting for the stream to drain.
    dht::RequestId last_written = 0;
    bool may_reopen = true;
  };

  void open(const PeerId& peer, Link& link);
  void write_backlog(const PeerId& peer, Link& link);
  void on_message(const PeerId& peer, Link& link, std::string_view message);
  void on_lost(const PeerId& peer, Link& link, const Error& error);
  void report_refusals();
  void fail_link(PeerId peer, const Error& error);

  net::Host& host_;
  dht::Dht& dht_;
  std::size_t max_message_bytes_;
  std::unordered_map<PeerId, Link> links_;
  /// Requests that a connection had no room for. The DHT hears of them once its call has returned.
  std::vector<std::tuple<PeerId, dht::RequestId, Error>> refused_;
  net::Deferred report_;
};

}  // namespace hivekad::node
