// One peer serves two handlers, and another calls them by its peer id.

#include <cstdint>
#include <iostream>

#include <hivekad/hivekad.hpp>

using hivekad::Caller;
using hivekad::Value;

Value square(const Caller& /*caller*/, const Value& request) {
  return request.as<std::int64_t>() * request.as<std::int64_t>();
}

void count_frames(const Caller& /*caller*/, hivekad::Stream& stream) {
  while (const auto frames = stream.receive_frames()) stream.send(frames->size()).value();
}

int main() try {
  auto there = hivekad::Node::start().value();
  hivekad::Endpoint server(there);
  server.add_handler("square", square).value();
  server.add_stream_handler("count_frames", count_frames).value();

  auto here = hivekad::Node::start({.initial_peers = there.addresses()}).value();
  hivekad::Endpoint client(here);
  std::cout << client.call(there.peer_id(), "square", 10).value() << '\n';

  // What a handler throws comes back as an error, and the server goes on.
  const auto reply = client.call(there.peer_id(), "square", "ten");
  std::cout << to_string(reply.error().code) << '\n';

  auto stream = client.open_stream(there.peer_id(), "count_frames").value();
  stream.send_frames({{"a header"}, {.bytes = "bytes for a GPU", .device = 0}}).value();
  std::cout << stream.receive().value() << " frames\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
