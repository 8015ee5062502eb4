#pragma once

#include <cstddef>
#include <string>

#include <hivekad/record.hpp>
#include <hivekad/value.hpp>

namespace hivekad::test {

inline Record plain(const Value& key, UnixTime expiration, std::size_t bytes = 1) {
  return {.key = Id::of(key), .value = std::string(bytes, 'v'), .expiration = expiration};
}

inline Record entry(const Value& key, const Value& subkey, UnixTime expiration,
                    std::size_t bytes = 1) {
  return {Id::of(key), subkey.to_msgpack(), std::string(bytes, 'v'), expiration};
}

/// Large enough that a few hundred of them make RocksDB start new logs and tables.
inline Record numbered(int number) {
  return entry(number / 3, number % 3, 1000.5 + number, 20'000 + number);
}

}  // namespace hivekad::test
