#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include <hivekad/result.hpp>

#include "dht/messages.hpp"

// Our own dialect. docs/protocol.md describes the messages.

namespace hivekad::dht::native {

inline constexpr std::string_view kProtocol = "/hivekad/dht/1.0.0";
/// The same messages, with a stream for each bulk request.
inline constexpr std::string_view kBulkProtocol = "/hivekad/dht/bulk/1.0.0";

/// The most keys or records that we accept in one request.
inline constexpr std::size_t kMaxBatch = 1024;

/// Contacts travel with their addresses, which the DHT itself never looks into.
class Addresses {
 public:
  virtual ~Addresses() = default;
  /// What to send with a contact.
  virtual std::string_view of(const PeerId& peer) const = 0;
  /// What came with one.
  virtual void learn(const PeerId& peer, std::string_view addresses) = 0;
};

struct IncomingRequest {
  RequestId id = 0;
  /// An error is to be sent back: the message was sound, but we cannot do what it asks.
  Result<Request> request;
};

struct IncomingReply {
  RequestId id = 0;
  /// An error is the peer's refusal.
  Result<Reply> reply;
};

/// Nothing stands for a message that is to be ignored, such as one from a later release.
using FromHolder = std::variant<std::monostate, IncomingReply, Notification>;

/// Each appends one message, without its length, to `out`.
void encode_request(std::string& out, RequestId id, const Request& request);
void encode_reply(std::string& out, RequestId id, const Reply& reply, const Addresses& addresses);
void encode_refusal(std::string& out, RequestId id, std::string_view reason);
/// Says nothing but that we are alive, to a peer that is waiting for our disk or our memory.
void encode_busy(std::string& out);
void encode_notification(std::string& out, const Notification& notification);

Result<IncomingRequest> decode_request(std::string_view message);
/// From the first bytes of a request that is too long to read.
Result<RequestId> decode_request_id(std::string_view head);
Result<FromHolder> decode_reply(std::string_view message, Addresses& addresses);

}  // namespace hivekad::dht::native
