#include "dht/wire/msgpack_io.hpp"

#include <algorithm>

#include "core/value/tuple_extension.hpp"

namespace hivekad::dht {
namespace {

/// Our messages nest five deep. Values and subkeys travel as bytes, and are not opened.
constexpr std::size_t kMaxDepth = 8;
/// No map is ours, but a later release may send one among its trailing fields.
constexpr std::size_t kMaxMapItems = 256;
constexpr std::size_t kMaxRecordFields = 16;

std::size_t packed_size_of_bytes(std::size_t size) {
  return size + (size <= UINT8_MAX ? 2 : size <= UINT16_MAX ? 3 : 5);
}

bool refer_in_place(msgpack::type::object_type /*type*/, std::size_t /*size*/, void* /*data*/) {
  return true;
}

}  // namespace

void Writer::record(const Record& record) {
  record_head(record);
  // Or the few bytes that follow a large value would have it copied again.
  constexpr std::size_t kRoomAfterValue = 4096;
  std::string& out = sink_.out;
  if (record.value.size() > kRoomAfterValue && out.size() + record.value.size() > out.capacity()) {
    out.reserve(out.size() + record.value.size() + kRoomAfterValue);
  }
  raw(record.value);
  record_tail(record);
}

void Writer::record_head(const Record& record) {
  constexpr std::size_t kTimeBytes = 9;
  const auto& cutoff = record.cutoff;
  extension(kTupleExtension,
            1 + packed_size_of_bytes(Id::kSize) + packed_size_of_bytes(record.subkey.size()) +
                packed_size_of_bytes(record.value.size()) + kTimeBytes +
                (cutoff ? kTimeBytes + packed_size_of_bytes(cutoff->signature.size()) : 0));
  array(cutoff ? 6 : 4);
  bytes(record.key.bytes());
  bytes(record.subkey);
  packer_.pack_bin(static_cast<std::uint32_t>(record.value.size()));
}

void Writer::record_tail(const Record& record) {
  time(record.expiration);
  if (!record.cutoff) return;
  time(record.cutoff->time);
  bytes(record.cutoff->signature);
}

Fields::Fields(const msgpack::object& array, msgpack::zone& zone) : zone_(zone) {
  if (array.type != msgpack::type::ARRAY) throw Malformed("an array was expected");
  next_ = array.via.array.ptr;
  end_ = next_ + array.via.array.size;
}

Fields Fields::parse(std::string_view bytes, msgpack::zone& zone, std::size_t max_items) {
  const std::size_t size = bytes.size();
  const msgpack::unpack_limit limit(std::min(max_items, size), kMaxMapItems, size, size, size,
                                    kMaxDepth);
  std::size_t end = 0;
  bool referenced = false;
  const auto root = msgpack::unpack(zone, bytes.data(), bytes.size(), end, referenced,
                                    refer_in_place, nullptr, limit);
  if (end != size) throw Malformed("more bytes follow its end");
  return {root, zone};
}

const msgpack::object& Fields::any() {
  if (empty()) throw Malformed("a field is missing");
  return *next_++;
}

Fields Fields::array(std::size_t max_items) {
  const Fields items(any(), zone_);
  if (items.size() > max_items) {
    throw Malformed(fmt::format("{} items, where the limit is {}", items.size(), max_items));
  }
  return items;
}

bool Fields::nil() {
  if (empty() || next_->type != msgpack::type::NIL) return false;
  ++next_;
  return true;
}

std::string_view Fields::bytes() {
  const auto& bin = take(msgpack::type::BIN, "bytes").via.bin;
  return {bin.ptr, bin.size};
}

std::string_view Fields::text() {
  const auto& str = take(msgpack::type::STR, "text").via.str;
  return {str.ptr, str.size};
}

PeerId Fields::peer() {
  const auto peer = PeerId::from_bytes(bytes());
  if (!peer) throw Malformed(peer.error().message);
  return *peer;
}

Id Fields::id() {
  const auto id = Id::from_bytes(bytes());
  if (!id) throw Malformed(id.error().message);
  return *id;
}

Record Fields::record() {
  const auto& tuple = take(msgpack::type::EXT, "a record").via.ext;
  if (tuple.type() != kTupleExtension) throw Malformed("a record was expected");
  Fields fields = parse({tuple.data(), tuple.size}, zone_, kMaxRecordFields);
  Record record{fields.id(), std::string(fields.bytes()), std::string(fields.bytes()),
                fields.time()};
  if (!fields.empty()) record.cutoff = Cutoff{fields.time(), std::string(fields.bytes())};
  return record;
}

const msgpack::object& Fields::take(msgpack::type::object_type type, const char* what) {
  const msgpack::object& item = any();
  if (item.type != type) throw Malformed(fmt::format("{} was expected", what));
  return item;
}

}  // namespace hivekad::dht
