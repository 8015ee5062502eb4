#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

#include "core/protobuf.hpp"
#include "dht/records/entry.hpp"
#include "dht/wire/records.hpp"
#include "dht/wire/stock.hpp"
#include "dht/wire/stock_fields.hpp"

namespace hivekad::dht::stock {
namespace {

using protozero::pbf_reader;

/// More keys than this and their 20 neighbours each would not fit a reply. Stock peers send 16.
constexpr std::size_t kMaxFindKeys = 2048;
/// No honest list in a message of 4 MiB is longer, since each item of a store has a key.
constexpr std::size_t kMaxStockItems = 1 << 17;

/// Reads a message field by field. `take` returns false for a field that it leaves. Whatever goes
/// wrong is thrown, as Result::value() and protozero do, and becomes an error in decode().
void read_fields(std::string_view message, const auto& take) {
  for (pbf_reader reader = reader_of(message); reader.next();) {
    if (!take(reader)) reader.skip();
  }
}

template <class Read>
auto decode(std::string_view what, const Read& read) -> Result<decltype(read())> {
  try {
    return read();
  } catch (const Exception& error) {
    return fail(ErrorCode::malformed, "bad {}: {}", what, error.what());
  } catch (const protozero::exception&) {
    return fail(ErrorCode::malformed, "bad {}: it is not protobuf", what);
  }
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw Exception({ErrorCode::malformed, otherwise});
}

template <class T>
bool push(std::vector<T>& list, T item) {
  require(list.size() < kMaxStockItems, "a list is too long");
  list.push_back(std::move(item));
  return true;
}

bool take_list(pbf_reader& reader, std::uint32_t number, std::vector<std::string_view>& list) {
  return is_bytes(reader, number) && push(list, take_bytes(reader));
}

bool take_flag(pbf_reader& reader, std::uint32_t number, bool& flag) {
  if (!is_varint(reader, number)) return false;
  flag = reader.get_uint64() != 0;
  return true;
}

bool take_flags(pbf_reader& reader, std::uint32_t number, std::vector<bool>& flags) {
  if (is_varint(reader, number)) return push(flags, reader.get_uint64() != 0);
  if (!is_bytes(reader, number)) return false;
  for (const std::uint64_t flag : reader.get_packed_uint64()) push(flags, flag != 0);
  return true;
}

bool take_time(pbf_reader& reader, std::uint32_t number, UnixTime& time) {
  if (!is_double(reader, number)) return false;
  time = reader.get_double();
  return true;
}

bool take_times(pbf_reader& reader, std::uint32_t number, std::vector<UnixTime>& times) {
  if (is_double(reader, number)) return push(times, reader.get_double());
  if (!is_bytes(reader, number)) return false;
  for (const double time : reader.get_packed_double()) push(times, time);
  return true;
}

bool take_sender(pbf_reader& reader, std::uint32_t number, Sender& sender) {
  if (!is_bytes(reader, number)) return false;
  read_fields(take_bytes(reader), [&](pbf_reader& info) {
    if (!is_bytes(info, kNodeId)) return false;
    const std::string_view id = take_bytes(info);
    if (!id.empty()) sender.node_id = Id::from_bytes(id).value();
    return true;
  });
  return true;
}

FindReply::Answer read_result(std::string_view message, const Id& key) {
  std::uint64_t type = result::kAbsent;
  std::vector<std::string_view> values;
  UnixTime expiration = 0;
  std::vector<std::string_view> ids;
  std::vector<std::string_view> peers;
  read_fields(message, [&](pbf_reader& reader) {
    if (is_varint(reader, result::kType)) {
      type = reader.get_uint64();
      return true;
    }
    return take_list(reader, result::kValue, values) ||
           take_time(reader, result::kExpiration, expiration) ||
           take_list(reader, result::kNodeIds, ids) || take_list(reader, result::kPeerIds, peers);
  });
  require(ids.size() == peers.size(), "it has more node ids than peer ids, or fewer");

  FindReply::Answer answer;
  for (std::size_t i = 0; i < std::min(ids.size(), kBucketSize); ++i) {
    answer.nearest.push_back(
        {Id::from_bytes(ids[i]).value(), PeerId::from_bytes(peers[i]).value()});
  }
  const std::string_view value = values.empty() ? "" : values.back();
  if (type == result::kPlain) {
    answer.page.records.push_back({key, std::string(kNoSubkey), std::string(value), expiration});
  } else if (type == result::kDictionary) {
    Entry in_order;
    for (Record& record : decode_dictionary(key, value).value()) in_order.merge(std::move(record));
    answer.page.records = std::move(in_order).records();
  }
  return answer;
}

}  // namespace

Result<PingRequest> decode_ping(std::string_view payload) {
  return decode("ping", [&] {
    PingRequest request;
    read_fields(payload, [&](pbf_reader& reader) {
      return take_sender(reader, ping::kPeer, request.sender) ||
             take_flag(reader, ping::kValidate, request.validate);
    });
    return request;
  });
}

Result<PingReply> decode_ping_reply(std::string_view payload) {
  return decode("reply to a ping", [&] {
    PingReply reply;
    read_fields(payload, [&](pbf_reader& reader) {
      return take_sender(reader, ping_reply::kPeer, reply.sender) ||
             take_time(reader, ping_reply::kClock, reply.clock) ||
             take_flag(reader, ping_reply::kAvailable, reply.available);
    });
    return reply;
  });
}

Result<StoreRequest> decode_store(std::string_view payload) {
  return decode("store", [&] {
    StoreRequest request;
    std::vector<std::string_view> keys;
    std::vector<std::string_view> subkeys;
    std::vector<std::string_view> values;
    std::vector<UnixTime> expirations;
    std::vector<bool> in_cache;
    read_fields(payload, [&](pbf_reader& reader) {
      return take_list(reader, store::kKeys, keys) || take_list(reader, store::kSubkeys, subkeys) ||
             take_list(reader, store::kValues, values) ||
             take_times(reader, store::kExpirations, expirations) ||
             take_flags(reader, store::kInCache, in_cache) ||
             take_sender(reader, store::kPeer, request.sender);
    });
    const std::size_t count = keys.size();
    require(subkeys.size() == count && values.size() == count && expirations.size() == count &&
                in_cache.size() == count,
            "its lists differ in length");

    for (std::size_t i = 0; i < count; ++i) {
      const Id key = Id::from_bytes(keys[i]).value();
      StoreRequest::Item& item = request.items.emplace_back();
      if (!subkeys[i].empty()) {
        item.records.push_back(
            {key, std::string(subkeys[i]), std::string(values[i]), expirations[i]});
      } else if (auto dictionary = decode_dictionary(key, values[i])) {
        // Only a holder has a whole dictionary to give.
        item = {Put::Purpose::repair, std::move(*dictionary)};
      }
      if (in_cache[i]) item.purpose = Put::Purpose::cache;
    }
    return request;
  });
}

Result<StoreReply> decode_store_reply(std::string_view payload) {
  return decode("reply to a store", [&] {
    StoreReply reply;
    read_fields(payload, [&](pbf_reader& reader) {
      return take_flags(reader, store_reply::kAccepted, reply.accepted) ||
             take_sender(reader, store_reply::kPeer, reply.sender);
    });
    return reply;
  });
}

Result<FindRequest> decode_find(std::string_view payload) {
  return decode("find", [&] {
    FindRequest request;
    std::vector<std::string_view> keys;
    read_fields(payload, [&](pbf_reader& reader) {
      return take_list(reader, find::kKeys, keys) ||
             take_sender(reader, find::kPeer, request.sender);
    });
    if (keys.size() > kMaxFindKeys) {
      throw Exception(
          fail(ErrorCode::refused, "{} keys are over the limit of {}", keys.size(), kMaxFindKeys));
    }
    for (const std::string_view key : keys) request.keys.push_back(Id::from_bytes(key).value());
    return request;
  });
}

Result<Reply> decode_find_reply(std::string_view payload, std::span<const Id> keys) {
  return decode("reply to a find", [&] {
    Sender sender;
    std::vector<std::string_view> results;
    read_fields(payload, [&](pbf_reader& reader) {
      return take_list(reader, find_reply::kResults, results) ||
             take_sender(reader, find_reply::kPeer, sender);
    });
    require(results.size() == keys.size(), "it does not have one result for each key");
    FindReply found;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      found.answers.push_back(read_result(results[i], keys[i]));
    }
    return Reply{sender, std::move(found)};
  });
}

}  // namespace hivekad::dht::stock
