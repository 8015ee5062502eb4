#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <hivekad/endpoint.hpp>

// The handlers that the tests call: in one process, across two, and from stock peers.

namespace hivekad::test {

inline std::int64_t integer(const Value& value) {
  return value.as<std::int64_t>();
}

inline Value add_or_join(const Caller& /*caller*/, const Value& request) {
  const auto& pair = request.as<Tuple>();
  if (pair.at(0).get_if<List>() == nullptr) return integer(pair.at(0)) + integer(pair.at(1));
  List joined = pair.at(0).as<List>();
  for (const Value& item : pair.at(1).as<List>()) joined.push_back(item);
  return joined;
}

/// Sends back each value that it gets, until one is "boom".
inline void echo_values(const Caller& /*caller*/, Stream& stream) {
  while (const auto value = stream.receive()) {
    if (*value == Value("boom")) throw std::runtime_error("boom");
    stream.send(*value).value();
  }
}

/// Sends each item twice. An empty one is an error.
inline void double_items(const Caller& /*caller*/, ItemStream& items) {
  while (const auto item = items.receive().value()) {
    if (item->empty()) throw std::runtime_error("boom");
    for (int copy = 0; copy < 2; ++copy) items.send(*item).value();
  }
}

inline void add_test_handlers(Endpoint& endpoint) {
  const auto add = [&](const char* name, Endpoint::Handler handler) {
    endpoint.add_handler(name, std::move(handler)).value();
  };
  add("square", [](const Caller&, const Value& x) { return integer(x) * integer(x); });
  add("cube", [](const Caller&, const Value& x) { return integer(x) * integer(x) * integer(x); });
  add("add", add_or_join);
  add("echo", [](const Caller&, const Value& value) { return value; });
  add("who", [](const Caller& caller, const Value&) { return caller.peer.to_string(); });
  add("boom", [](const Caller&, const Value&) -> Value { throw std::runtime_error("boom"); });
  const auto echo_bytes = [](const Caller&, std::string_view bytes) {
    if (bytes.empty()) throw std::runtime_error("boom");
    return std::string(bytes);
  };
  endpoint.add_unary_handler("unary", echo_bytes).value();
  endpoint.add_stream_handler("values", echo_values).value();
  const auto double_floats = [](const Caller&, Stream& stream) {
    const std::vector<Tensor> tensors = stream.receive_tensors().value();
    for (Tensor tensor : tensors) {
      if (tensor.dtype() != DType::float32) continue;
      for (float& element : tensor.as<float>()) element *= 2;
    }
    stream.send_tensors(tensors).value();
  };
  endpoint.add_stream_handler("double_floats", double_floats).value();
  endpoint.add_streaming_handler("twice", double_items).value();
}

}  // namespace hivekad::test
