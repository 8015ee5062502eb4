#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/result.hpp>

#include "dht/messages.hpp"

// hivemind's dialect: the payloads of its three unary calls.

namespace hivekad::dht::stock {

inline constexpr std::string_view kPing = "DHTProtocol.rpc_ping";
inline constexpr std::string_view kStore = "DHTProtocol.rpc_store";
inline constexpr std::string_view kFind = "DHTProtocol.rpc_find";

struct PingRequest {
  Sender sender;
  /// Asks to be pinged back.
  bool validate = false;
};

struct PingReply {
  Sender sender;
  UnixTime clock = 0;
  /// Whether the ping back was answered.
  bool available = false;
};

struct StoreRequest {
  /// A plain value, a subkey, or a whole dictionary. With no records, it was malformed.
  struct Item {
    Put::Purpose purpose = Put::Purpose::write;
    std::vector<Record> records;
  };

  Sender sender;
  std::vector<Item> items;
};

struct StoreReply {
  Sender sender;
  std::vector<bool> accepted;
};

struct FindRequest {
  Sender sender;
  std::vector<Id> keys;
};

std::string encode(const PingRequest& request);
std::string encode(const PingReply& reply);
std::string encode(const StoreReply& reply);
std::string encode(const FindRequest& request);
/// Each record is an item of its own, since a stock peer gives up on a whole dictionary at the
/// first subkey that it refuses.
std::string encode_store(const Sender& sender, std::span<const Record> records, bool in_cache);
/// Each page has to be what fit_for_stock() leaves.
std::string encode_find_reply(const Sender& sender, const FindReply& reply);

Result<PingRequest> decode_ping(std::string_view payload);
Result<PingReply> decode_ping_reply(std::string_view payload);
Result<StoreRequest> decode_store(std::string_view payload);
Result<StoreReply> decode_store_reply(std::string_view payload);
Result<FindRequest> decode_find(std::string_view payload);
/// The body is a FindReply with an answer for each of the keys that were asked for.
Result<Reply> decode_find_reply(std::string_view payload, std::span<const Id> keys);

}  // namespace hivekad::dht::stock
