#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <msgpack/object.hpp>
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>

#include <hivekad/errors.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/record.hpp>

// Writes and reads msgpack in place, without building Values. Only the codecs include this.

namespace hivekad::dht {

class Writer {
 public:
  explicit Writer(std::string& out) : sink_{out}, packer_(sink_) {}

  void array(std::size_t size) { packer_.pack_array(static_cast<std::uint32_t>(size)); }
  void nil() { packer_.pack_nil(); }
  void flag(bool flag) { flag ? packer_.pack_true() : packer_.pack_false(); }
  void number(std::uint64_t number) { packer_.pack_uint64(number); }
  void raw(std::string_view msgpack) { sink_.out += msgpack; }

  void bytes(std::string_view bytes) {
    packer_.pack_bin(static_cast<std::uint32_t>(bytes.size()));
    raw(bytes);
  }
  void text(std::string_view text) {
    packer_.pack_str(static_cast<std::uint32_t>(text.size()));
    raw(text);
  }
  /// Not pack_double(), which writes a whole number as an integer.
  void time(UnixTime time) {
    sink_.out += '\xcb';
    const auto bits = std::bit_cast<std::uint64_t>(time);
    for (int shift = 56; shift >= 0; shift -= 8) sink_.out += static_cast<char>(bits >> shift);
  }
  /// The header of an extension, whose `size` bytes have to follow.
  void extension(std::int8_t type, std::size_t size) { packer_.pack_ext(size, type); }

  void record(const Record& record);
  /// The parts of a record that stand before and after the bytes of its value.
  void record_head(const Record& record);
  void record_tail(const Record& record);

 private:
  struct Sink {
    std::string& out;
    void write(const char* data, std::size_t size) { out.append(data, size); }
  };

  Sink sink_;
  msgpack::packer<Sink> packer_;
};

/// Thrown while reading, and caught by decode().
struct Malformed : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Takes the items of an array in order. Items left over are ignored, so that a later release
/// can add some. Views point into the message.
class Fields {
 public:
  Fields(const msgpack::object& array, msgpack::zone& zone);
  /// `max_items` bounds each array in `bytes`, and with that what a header can make us allocate.
  static Fields parse(std::string_view bytes, msgpack::zone& zone, std::size_t max_items);

  std::size_t size() const { return static_cast<std::size_t>(end_ - next_); }
  bool empty() const { return next_ == end_; }

  Fields array(std::size_t max_items = SIZE_MAX);
  /// Takes the next item only if it is nil.
  bool nil();
  bool flag() { return take(msgpack::type::BOOLEAN, "a boolean").via.boolean; }
  std::uint64_t number() { return take(msgpack::type::POSITIVE_INTEGER, "a number").via.u64; }
  std::string_view bytes();
  std::string_view text();
  UnixTime time() { return take(msgpack::type::FLOAT64, "a time").via.f64; }
  Id id();
  PeerId peer();
  Record record();

 private:
  const msgpack::object& any();
  const msgpack::object& take(msgpack::type::object_type type, const char* what);

  const msgpack::object* next_;
  const msgpack::object* end_;
  msgpack::zone& zone_;
};

/// Runs `read` with a zone to parse into, and turns what it throws into an error.
template <class Read>
auto decode(std::string_view what, Read read)
    -> Result<decltype(read(std::declval<msgpack::zone&>()))> {
  try {
    msgpack::zone zone;
    return read(zone);
  } catch (const std::runtime_error& error) {
    return fail(ErrorCode::malformed, "bad {}: {}", what, error.what());
  }
}

}  // namespace hivekad::dht
