// A Value's msgpack, and equality, which is defined by it.

#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>

#include <msgpack/pack.hpp>

#include <hivekad/value.hpp>

#include "core/value/tuple_extension.hpp"

namespace hivekad {
namespace {

class Packer {
 public:
  explicit Packer(std::string& out) : sink_{out}, packer_(sink_) {}

  void pack(const Value& value) { std::visit(*this, value.data()); }

  void operator()(std::nullptr_t) { packer_.pack_nil(); }
  void operator()(bool flag) { flag ? packer_.pack_true() : packer_.pack_false(); }
  void operator()(std::int64_t number) { packer_.pack_int64(number); }
  void operator()(std::uint64_t number) { packer_.pack_uint64(number); }

  // Not pack_double(): it writes 1.0 as the integer 1, which has another id.
  void operator()(double number) {
    const auto bits = std::bit_cast<std::uint64_t>(number);
    sink_.out += '\xcb';
    for (int shift = 56; shift >= 0; shift -= 8) sink_.out += static_cast<char>(bits >> shift);
  }

  void operator()(const std::string& text) {
    packer_.pack_str(length_of(text));
    sink_.out += text;
  }
  void operator()(const Bytes& bytes) {
    packer_.pack_bin(length_of(bytes));
    sink_.out += bytes.str();
  }
  void operator()(const List& list) { pack_array(list); }
  void operator()(const Tuple& tuple) {
    std::string array;
    Packer(array).pack_array(tuple);
    pack_extension(kTupleExtension, array);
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
  struct Sink {
    std::string& out;
    void write(const char* data, std::size_t size) { out.append(data, size); }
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
    sink_.out += data;
  }

  Sink sink_;
  msgpack::packer<Sink> packer_;
};

}  // namespace

std::string Value::to_msgpack() const {
  std::string out;
  Packer(out).pack(*this);
  return out;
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
