#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "dht/messages.hpp"
#include "dht/wire/msgpack_io.hpp"

namespace hivekad::dht::native {

/// A method's number is the index of its body in Request::Body and Reply::Body.
enum Method : std::uint64_t {
  kPing = 0,
  kFind = 1,
  kStore = 2,
  kBusy = 125,
  kNotification = 126,
  kRefusal = 127
};
static_assert(std::is_same_v<std::variant_alternative_t<kFind, Request::Body>, Find>);
static_assert(std::is_same_v<std::variant_alternative_t<kStore, Reply::Body>, PutReply>);

/// Every message is [method, request id, node id or nil, boot number, body, revision, phase].
struct Header {
  std::uint64_t method = 0;
  RequestId id = 0;
  Sender sender;
};

void write_message(std::string& out, const Header& header, const auto& write_body) {
  const Sender& sender = header.sender;
  Writer writer(out);
  writer.array(sender.revision == 0 ? 5 : 7);
  writer.number(header.method);
  writer.number(header.id);
  sender.node_id ? writer.bytes(sender.node_id->bytes()) : writer.nil();
  writer.number(sender.boot);
  write_body(writer);
  if (sender.revision == 0) return;
  writer.number(sender.revision);
  writer.number(static_cast<unsigned>(sender.phase));
}

/// Gives the header and the body.
inline std::pair<Header, Fields> read_message(Fields fields) {
  Header header{fields.number(), fields.number()};
  Sender& sender = header.sender;
  if (!fields.nil()) sender.node_id = fields.id();
  sender.boot = fields.number();
  const Fields body = fields.array();
  if (fields.empty()) return {header, body};
  sender.revision = static_cast<unsigned>(std::min<std::uint64_t>(fields.number(), kRevision));
  const std::uint64_t phase = fields.number();
  // A phase from a later release is no reason to trust the node's answers.
  const bool is_known = phase <= static_cast<unsigned>(Phase::leaving);
  if (sender.revision != 0) sender.phase = is_known ? static_cast<Phase>(phase) : Phase::filling;
  return {header, body};
}

}  // namespace hivekad::dht::native
