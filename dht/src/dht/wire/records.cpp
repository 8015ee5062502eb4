#include "dht/wire/records.hpp"

#include <algorithm>
#include <limits>

#include <hivekad/value.hpp>

#include "core/crypto.hpp"
#include "dht/records/merge.hpp"
#include "dht/wire/msgpack_io.hpp"

namespace hivekad::dht {
namespace {

constexpr std::int8_t kDictionaryExtension = 0x50;

/// Python has one kind of number, and a stock peer keeps whichever its user gave it.
std::optional<UnixTime> time_in(const Value& value) {
  if (const auto* whole = value.get_if<std::int64_t>()) return static_cast<UnixTime>(*whole);
  const auto* time = value.get_if<double>();
  return time != nullptr ? std::optional(*time) : std::nullopt;
}

}  // namespace

std::string encode_record(const Record& record) {
  std::string out;
  Writer(out).record(record);
  return out;
}

std::uint64_t digest_of(std::span<const Record> records) {
  std::uint64_t sum = 0;
  std::string frame;
  Writer writer(frame);
  for (const Record& record : records) {
    // The hash of encode_record(), without a copy of the value.
    frame.clear();
    writer.record_head(record);
    const std::size_t head_size = frame.size();
    writer.record_tail(record);
    const std::string_view ends = frame;
    const auto hash = sha1({ends.substr(0, head_size), record.value, ends.substr(head_size)});
    std::uint64_t head = 0;
    for (const std::uint8_t byte : std::span(hash).first<8>()) head = head << 8 | byte;
    sum += head;
  }
  return sum;
}

std::string encode_dictionary(std::span<const Record> records) {
  UnixTime latest = kNever;
  for (const Record& record : records) latest = std::max(latest, record.expiration);

  std::string body;
  Writer writer(body);
  writer.array(3);
  writer.time(std::numeric_limits<double>::infinity());  // no bound on the number of subkeys
  writer.time(latest);
  writer.array(records.size());
  for (const Record& record : records) {
    writer.array(3);
    writer.raw(record.subkey);
    writer.bytes(record.value);
    writer.time(record.expiration);
  }
  std::string out;
  Writer(out).extension(kDictionaryExtension, body.size());
  return out += body;
}

Result<std::vector<Record>> decode_dictionary(const Id& key, std::string_view bytes) {
  const Error misshapen{ErrorCode::malformed, "bad dictionary: it is not shaped like one"};
  const auto outer = Value::from_msgpack(bytes);
  if (!outer) return outer.error();
  const auto* extension = outer->get_if<Extension>();
  if (extension == nullptr || extension->type != kDictionaryExtension) return misshapen;
  const auto body = Value::from_msgpack(extension->data.str());
  if (!body) return body.error();
  const auto* fields = body->get_if<List>();
  const auto* items =
      fields != nullptr && fields->size() == 3 ? fields->back().get_if<List>() : nullptr;
  if (items == nullptr) return misshapen;

  std::vector<Record> records;
  for (const Value& item : *items) {
    const auto* parts = item.get_if<List>();
    if (parts == nullptr || parts->size() != 3) return misshapen;
    const Value& subkey = (*parts)[0];
    const auto* value = (*parts)[1].get_if<Bytes>();
    const auto expiration = time_in((*parts)[2]);
    if (subkey.is_none() || value == nullptr || !expiration) return misshapen;
    records.push_back({key, subkey.to_msgpack(), value->str(), *expiration});
  }
  return records;
}

}  // namespace hivekad::dht
