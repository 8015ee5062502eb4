// A Value's msgpack, and equality, which is defined by it.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include <endian.h>
#include <msgpack/pack.hpp>

#include <hivekad/value.hpp>

#include "core/value/tuple_extension.hpp"

namespace hivekad {
namespace {

class Packer {
 public:
  std::string take() {
    sink_.out.resize(sink_.used);
    return std::move(sink_.out);
  }

  void pack(const Value& value) { std::visit(*this, value.data()); }

  void operator()(std::nullptr_t) { packer_.pack_nil(); }
  void operator()(bool flag) { flag ? packer_.pack_true() : packer_.pack_false(); }
  void operator()(std::int64_t number) { packer_.pack_int64(number); }
  void operator()(std::uint64_t number) { packer_.pack_uint64(number); }

  // Not pack_double(): it writes 1.0 as the integer 1, which has another id.
  void operator()(double number) {
    const auto bits = std::bit_cast<std::uint64_t>(number);
    const auto bytes = std::bit_cast<std::array<char, 8>>(htobe64(bits));
    sink_.write("\xcb", 1);
    sink_.write(bytes.data(), bytes.size());
  }

  void operator()(const std::string& text) {
    packer_.pack_str(length_of(text));
    sink_.write(text.data(), text.size());
  }
  void operator()(const Bytes& bytes) {
    packer_.pack_bin(length_of(bytes));
    sink_.write(bytes.str().data(), bytes.size());
  }
  void operator()(const List& list) { pack_array(list); }
  void operator()(const Tuple& tuple) {
    Packer array;
    array.pack_array(tuple);
    pack_extension(kTupleExtension, array.take());
  }
  void operator()(const Map& map) {
    packer_.pack_map(length_of(map));
    for (const auto& [key, value] : map) {
      pack(key);
      pack(value);
    }
  }
  void operator()(const Extension& extension) {
    pack_extension(extension.type, extension.data.str());
  }

 private:
  /// Grows its string ahead of need, since a call of append() costs more than packing a number.
  struct Sink {
    /// The spare room is cleared, so it is bounded. The string's capacity still doubles.
    static constexpr std::size_t kMaxSpareBytes = 4096;

    std::string out;
    std::size_t used = 0;

    void write(const char* data, std::size_t size) {
      if (size > out.size() - used) return grow_and_write(data, size);
      std::memcpy(out.data() + used, data, size);
      used += size;
    }

    [[gnu::noinline]] void grow_and_write(const char* data, std::size_t size) {
      out.replace(used, out.npos, data, size);
      used = out.size();
      out.resize(std::min(out.capacity(), used + kMaxSpareBytes));
    }
  };

  static std::uint32_t length_of(const auto& container) {
    if (!std::in_range<std::uint32_t>(container.size())) {
      throw std::length_error("msgpack holds no length past 2^32 - 1");
    }
    return static_cast<std::uint32_t>(container.size());
  }

  void pack_array(const std::vector<Value>& items) {
    packer_.pack_array(length_of(items));
    for (const Value& item : items) pack(item);
  }

  void pack_extension(std::int8_t type, const std::string& data) {
    packer_.pack_ext(length_of(data), type);
    sink_.write(data.data(), data.size());
  }

  Sink sink_;
  msgpack::packer<Sink> packer_{sink_};
};

}  // namespace

std::string Value::to_msgpack() const {
  Packer packer;
  packer.pack(*this);
  return packer.take();
}

bool operator==(const Value& a, const Value& b) {
  if (a.data_.index() != b.data_.index()) {
    // An Extension that was built by hand can spell a tuple.
    const bool one_is_extension = a.get_if<Extension>() || b.get_if<Extension>();
    return one_is_extension && a.to_msgpack() == b.to_msgpack();
  }
  if (const auto* number = a.get_if<double>()) {
    return std::bit_cast<std::uint64_t>(*number) == std::bit_cast<std::uint64_t>(b.as<double>());
  }
  return a.data_ == b.data_;
}

const Value* Map::find(const Value& key) const {
  for (const auto& entry : *this) {
    if (entry.first == key) return &entry.second;
  }
  return nullptr;
}

}  // namespace hivekad
