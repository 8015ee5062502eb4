#include <algorithm>

#include "core/protobuf.hpp"
#include "dht/wire/records.hpp"
#include "dht/wire/stock.hpp"
#include "dht/wire/stock_fields.hpp"

namespace hivekad::dht::stock {
namespace {

using protozero::pbf_writer;

void add_sender(pbf_writer& writer, std::uint32_t number, const Sender& sender) {
  if (!sender.node_id) return;
  pbf_writer info(writer, number);
  add_bytes(info, kNodeId, sender.node_id->bytes());
}

void add_result(pbf_writer& writer, const FindReply::Answer& answer) {
  pbf_writer result(writer, find_reply::kResults);
  const std::vector<Record>& records = answer.page.records;
  // Written even when it is zero, since protozero leaves out a message that has no fields.
  result.add_uint32(result::kType, records.empty()         ? result::kAbsent
                                   : records[0].is_plain() ? result::kPlain
                                                           : result::kDictionary);
  if (!records.empty()) {
    result.add_bytes(result::kValue,
                     records[0].is_plain() ? records[0].value : encode_dictionary(records));
    result.add_double(result::kExpiration,
                      std::ranges::max_element(records, {}, &Record::expiration)->expiration);
  }
  for (const auto& [id, peer] : answer.nearest) add_bytes(result, result::kNodeIds, id.bytes());
  for (const auto& [id, peer] : answer.nearest) add_bytes(result, result::kPeerIds, peer.bytes());
}

}  // namespace

std::string encode(const PingRequest& request) {
  std::string out;
  pbf_writer writer(out);
  add_sender(writer, ping::kPeer, request.sender);
  if (request.validate) writer.add_bool(ping::kValidate, true);
  return out;
}

std::string encode(const PingReply& reply) {
  std::string out;
  pbf_writer writer(out);
  add_sender(writer, ping_reply::kPeer, reply.sender);
  writer.add_double(ping_reply::kClock, reply.clock);
  if (reply.available) writer.add_bool(ping_reply::kAvailable, true);
  return out;
}

std::string encode(const StoreReply& reply) {
  std::string out;
  pbf_writer writer(out);
  writer.add_packed_bool(store_reply::kAccepted, reply.accepted.begin(), reply.accepted.end());
  add_sender(writer, store_reply::kPeer, reply.sender);
  return out;
}

std::string encode(const FindRequest& request) {
  std::string out;
  pbf_writer writer(out);
  for (const Id& key : request.keys) add_bytes(writer, find::kKeys, key.bytes());
  add_sender(writer, find::kPeer, request.sender);
  return out;
}

std::string encode_store(const Sender& sender, std::span<const Record> records, bool in_cache) {
  std::string out;
  pbf_writer writer(out);
  std::vector<double> expirations;
  for (const Record& record : records) {
    add_bytes(writer, store::kKeys, record.key.bytes());
    writer.add_bytes(store::kSubkeys, record.subkey);
    writer.add_bytes(store::kValues, record.value);
    expirations.push_back(record.expiration);
  }
  writer.add_packed_double(store::kExpirations, expirations.begin(), expirations.end());
  writer.add_bytes(store::kInCache, std::string(records.size(), in_cache ? '\1' : '\0'));
  add_sender(writer, store::kPeer, sender);
  return out;
}

std::string encode_find_reply(const Sender& sender, const FindReply& reply) {
  std::string out;
  pbf_writer writer(out);
  for (const FindReply::Answer& answer : reply.answers) add_result(writer, answer);
  add_sender(writer, find_reply::kPeer, sender);
  return out;
}

}  // namespace hivekad::dht::stock
