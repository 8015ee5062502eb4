#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/value.hpp>

#include "net/rpc/pipeline.hpp"

namespace hivekad::net {

/// Each carries a reply that is too large for the pipeline: the call's id, and then a message.
inline constexpr std::string_view kLargeReplyProtocol = "/hivekad/call-reply/1.0.0";
inline constexpr std::size_t kMaxPipelineMessageBytes = 2 * kMaxPipelinedBytes;

/// The msgpack array [type, call id, text, payload].
struct PipelineMessage {
  /// The types below kCancel are requests, numbered as CallKind.
  enum Type : std::int64_t { kCancel = 16, kReply = 32, kHandlerFailed, kRefused, kUseAStream };

  std::int64_t type = 0;
  std::uint64_t id = 0;
  /// A request's handler, or why a call failed.
  std::string text;
  std::string payload;

  std::string encode() && {
    List fields;
    fields.reserve(4);
    fields.emplace_back(type);
    fields.emplace_back(id);
    fields.emplace_back(Bytes(std::move(text)));
    fields.emplace_back(Bytes(std::move(payload)));
    return Value(std::move(fields)).to_msgpack();
  }

  static std::optional<PipelineMessage> decode(std::string_view bytes) {
    const auto value = Value::from_msgpack(bytes);
    const auto* fields = value ? value->get_if<List>() : nullptr;
    if (fields == nullptr || fields->size() < 4) return std::nullopt;
    const auto* type = (*fields)[0].get_if<std::int64_t>();
    const auto* id = (*fields)[1].get_if<std::int64_t>();
    const auto* text = (*fields)[2].get_if<Bytes>();
    const auto* payload = (*fields)[3].get_if<Bytes>();
    if (type == nullptr || id == nullptr || *id < 0 || text == nullptr || payload == nullptr)
      return std::nullopt;
    return PipelineMessage{*type, static_cast<std::uint64_t>(*id), text->str(), payload->str()};
  }
};

}  // namespace hivekad::net
