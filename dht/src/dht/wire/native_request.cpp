#include "dht/wire/native.hpp"
#include "dht/wire/native_header.hpp"

namespace hivekad::dht::native {
namespace {

/// Added to a purpose, so that a release which would store the empty values refuses instead.
constexpr unsigned kByReference = 3;

void write_body(Writer& writer, const Ping& ping) {
  writer.array(ping.fill ? 1 : 0);
  if (ping.fill) writer.number(*ping.fill);
}

void write_key(Writer& writer, const Find::KeyRequest& request) {
  const auto& [key, after, slice] = request;
  const std::size_t size = !slice.start.empty() || slice.limit > 0 ? 5
                           : !slice.subkey.empty()                 ? 3
                           : !after.empty()                        ? 2
                                                                   : 1;
  writer.array(size);
  writer.bytes(key.bytes());
  if (size >= 2) writer.bytes(after);
  if (size >= 3) writer.bytes(slice.subkey);
  if (size < 5) return;
  writer.bytes(slice.start);
  writer.number(slice.limit);
}

void write_body(Writer& writer, const Find& find) {
  const std::size_t fields = find.known != 0           ? 7
                             : find.room_for_large > 0 ? 6
                             : find.wants_filled       ? 5
                             : find.subscription       ? 4
                                                       : 3;
  writer.array(fields);
  writer.number(static_cast<unsigned>(find.want));
  writer.number(find.neighbours);
  writer.array(find.keys.size());
  for (const Find::KeyRequest& request : find.keys) write_key(writer, request);
  if (find.subscription) {
    writer.array(3);
    writer.number(find.subscription->watch);
    writer.number(find.subscription->min_subkeys);
    writer.number(std::chrono::ceil<std::chrono::seconds>(find.subscription->lease).count());
  } else if (fields > 4) {
    writer.nil();
  }
  if (fields >= 5) writer.flag(find.wants_filled);
  if (fields >= 6) writer.number(find.room_for_large);
  if (fields >= 7) writer.number(find.known);
}

void write_body(Writer& writer, const Put& put) {
  const bool has_references = !put.references.empty();
  const std::size_t fields = put.known != 0 ? 5 : has_references ? 4 : 3;
  writer.array(fields);
  writer.number(static_cast<unsigned>(put.purpose) + (has_references ? kByReference : 0));
  writer.number(put.neighbours);
  writer.array(put.records.size());
  for (const Record& record : put.records) writer.record(record);
  if (fields < 4) return;
  writer.array(put.references.size());
  for (const auto& [position, source, digest, value_bytes] : put.references) {
    writer.array(4);
    writer.number(position);
    writer.bytes(source.bytes());
    writer.number(digest);
    writer.number(value_bytes);
  }
  if (fields >= 5) writer.number(put.known);
}

Error unknown(std::string_view what, std::uint64_t number) {
  return fail(ErrorCode::unsupported, "unknown {} {}", what, number);
}

Result<Request::Body> read_find(Fields fields) {
  const std::uint64_t want = fields.number();
  if (want > static_cast<unsigned>(Find::Want::digest)) return unknown("kind of find", want);
  Find find{static_cast<Find::Want>(want), fields.number()};
  Fields keys = fields.array();
  find.keys.reserve(keys.size());
  while (!keys.empty()) {
    Fields query = keys.array();
    const auto next = [&] { return std::string(query.empty() ? "" : query.bytes()); };
    find.keys.push_back({query.id(), next(), {next(), next(), query.empty() ? 0 : query.number()}});
  }
  if (!fields.empty() && !fields.nil()) {
    Fields subscription = fields.array();
    find.subscription = {
        subscription.number(), subscription.number(),
        std::chrono::seconds(std::min<std::uint64_t>(subscription.number(), UINT32_MAX))};
  }
  find.wants_filled = !fields.empty() && fields.flag();
  if (!fields.empty()) find.room_for_large = fields.number();
  if (!fields.empty()) find.known = fields.number();
  return find;
}

Reference read_reference(Fields fields, std::size_t records) {
  const std::uint64_t position = fields.number();
  if (position >= records) throw Malformed("a reference names a record that is not listed");
  return {position, fields.peer(), fields.number(), fields.number()};
}

Result<Request::Body> read_put(Fields fields) {
  const std::uint64_t purpose = fields.number();
  if (purpose > kByReference + static_cast<unsigned>(Put::Purpose::repair))
    return unknown("kind of store", purpose);
  Put put{static_cast<Put::Purpose>(purpose % kByReference), fields.number()};
  Fields records = fields.array();
  put.records.reserve(records.size());
  while (!records.empty()) put.records.push_back(records.record());
  if (purpose < kByReference && fields.empty()) return put;
  const std::size_t most_references = purpose < kByReference ? 0 : put.records.size();
  for (Fields references = fields.array(most_references); !references.empty();) {
    put.references.push_back(read_reference(references.array(), put.records.size()));
  }
  if (!fields.empty()) put.known = fields.number();
  return put;
}

Result<Request::Body> read_body(std::uint64_t method, Fields fields) {
  if (method == kPing) return fields.empty() ? Ping{} : Ping{fields.number()};
  if (method == kFind) return read_find(fields);
  if (method == kStore) return read_put(fields);
  return unknown("method", method);
}

}  // namespace

void encode_request(std::string& out, RequestId id, const Request& request) {
  write_message(out, {request.body.index(), id, request.sender}, [&](Writer& writer) {
    std::visit([&](const auto& body) { write_body(writer, body); }, request.body);
  });
}

Result<IncomingRequest> decode_request(std::string_view message) {
  return decode("request", [&](msgpack::zone& zone) -> IncomingRequest {
    const auto [header, fields] = read_message(Fields::parse(message, zone, kMaxBatch));
    auto body = read_body(header.method, fields);
    if (!body) return {header.id, body.error()};
    return {header.id, Request{header.sender, std::move(*body)}};
  });
}

Result<RequestId> decode_request_id(std::string_view head) {
  return decode("request", [&](msgpack::zone& zone) -> RequestId {
    if (head.empty() || (head[0] & 0xf0) != 0x90) throw Malformed("an array was expected");
    std::size_t offset = 1;
    const auto number = [&] {
      const auto item = msgpack::unpack(zone, head.data(), head.size(), offset, nullptr, nullptr,
                                        msgpack::unpack_limit(0, 0, 0, 0, 0, 1));
      if (item.type != msgpack::type::POSITIVE_INTEGER) throw Malformed("a number was expected");
      return item.via.u64;
    };
    number();  // the method
    return number();
  });
}

}  // namespace hivekad::dht::native
