#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/record.hpp>
#include <hivekad/result.hpp>

namespace hivekad::dht {

/// The msgpack of the tuple (key id, subkey field, value, expiration), with the time and the
/// signature of a cutoff after those.
std::string encode_record(const Record& record);

/// The sum of a hash of each record, so that it can be taken page by page.
std::uint64_t digest_of(std::span<const Record> records);

/// hivemind's form of a whole dictionary, with the subkeys in the order given.
std::string encode_dictionary(std::span<const Record> records);
Result<std::vector<Record>> decode_dictionary(const Id& key, std::string_view bytes);

}  // namespace hivekad::dht
