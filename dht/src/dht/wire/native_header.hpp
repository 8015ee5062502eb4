#pragma once

#include <cstdint>
#include <type_traits>
#include <variant>

#include "dht/messages.hpp"
#include "dht/wire/msgpack_io.hpp"

namespace hivekad::dht::native {

/// A method's number is the index of its body in Request::Body and Reply::Body.
enum Method : std::uint64_t { kPing = 0, kFind = 1, kStore = 2, kNotice = 126, kRefusal = 127 };
static_assert(std::is_same_v<std::variant_alternative_t<kFind, Request::Body>, Find>);
static_assert(std::is_same_v<std::variant_alternative_t<kStore, Reply::Body>, PutReply>);

/// Every message is [method, request id, node id or nil, boot number, body].
struct Header {
  std::uint64_t method = 0;
  RequestId id = 0;
  Sender sender;
};

/// The body has to follow.
inline void write_header(Writer& writer, const Header& header) {
  writer.array(5);
  writer.number(header.method);
  writer.number(header.id);
  header.sender.node_id ? writer.bytes(header.sender.node_id->bytes()) : writer.nil();
  writer.number(header.sender.boot);
}

inline Header read_header(Fields& fields) {
  Header header{fields.number(), fields.number()};
  if (!fields.nil()) header.sender.node_id = fields.id();
  header.sender.boot = fields.number();
  return header;
}

}  // namespace hivekad::dht::native
