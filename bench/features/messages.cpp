#include <semaphore>

#include <hivekad/endpoint.hpp>
#include <hivekad/events.hpp>

#include "beside.hpp"
#include "features.hpp"
#include "plain_link.hpp"

namespace hivekad::bench {
namespace {

constexpr std::int64_t kItems = 10'000;

void beside_plain_sends(std::string_view title, const Work& ours, std::string_view message,
                        std::size_t count) {
  PlainLink link(message, count);
  beside(title, ours, count == 1 ? "a plain TCP transfer" : "a plain TCP send for each",
         [&] { return link.send_burst(); });
}

void time_single_calls(Endpoint& server, Endpoint& client, const PeerId& peer) {
  server.add_handler("echo", [](const Caller& /*caller*/, const Value& it) { return it; }).value();
  server
      .add_unary_handler(
          "raw", [](const Caller& /*caller*/, std::string_view it) { return std::string(it); })
      .value();
  beside_plain_sends(
      "A small call", [&] { return client.call(peer, "echo", 1).value() == Value(1); }, "x", 1);
  beside_plain_sends(
      "A unary call", [&] { return client.call_unary(peer, "raw", "x").value() == "x"; }, "x", 1);
}

void time_values(Endpoint& server, Endpoint& client, const PeerId& peer) {
  const auto add_up = [](const Caller& /*caller*/, Stream& stream) {
    std::int64_t sum = 0;
    for (int i = 0; i < kItems; ++i) sum += stream.receive().value().as<std::int64_t>();
    stream.send(sum).value();
  };
  const auto send = [&] {
    Stream stream = client.open_stream(peer, "sum").value();
    for (int i = 0; i < kItems; ++i) stream.send(2).value();
    return stream.receive().value() == Value(2 * kItems);
  };
  server.add_stream_handler("sum", add_up).value();
  beside_plain_sends("10,000 values on a stream", send, "x", kItems);
}

void time_items(Endpoint& server, Endpoint& client, const PeerId& peer) {
  const auto count = [](const Caller& /*caller*/, ItemStream& items) {
    int seen = 0;
    while (items.receive().value()) ++seen;
    items.send(std::to_string(seen)).value();
  };
  const auto send = [&] {
    ItemStream items = client.call_streaming(peer, "count").value();
    for (int i = 0; i < kItems; ++i) items.send("x").value();
    items.finish().value();
    return items.receive().value() == std::to_string(kItems);
  };
  server.add_streaming_handler("count", count).value();
  beside_plain_sends("10,000 items of a streaming call", send, "x", kItems);
}

void time_tensors(Endpoint& server, Endpoint& client, const PeerId& peer) {
  const auto count = [](const Caller& /*caller*/, Stream& stream) {
    stream.send(stream.receive_tensors().value().size()).value();
  };
  server.add_stream_handler("tensors", count).value();
  std::string bytes = random_bytes(64 * kMegabyte);
  for (const auto& [title, parts] : {std::pair("Sending 64 MB as one tensor", 1),
                                     std::pair("Sending 64 MB as 10,000 tensors", 10'000)}) {
    const std::int64_t size = std::ssize(bytes) / parts;
    std::vector<Tensor> tensors;
    for (std::span rest(bytes); !rest.empty(); rest = rest.subspan(size)) {
      tensors.push_back(Tensor::borrow({size}, DType::uint8, rest.first(size)).value());
    }
    const auto send = [&] {
      Stream stream = client.open_stream(peer, "tensors").value();
      stream.send_tensors(tensors).value();
      return stream.receive().value() == Value(tensors.size());
    };
    beside_plain_sends(title, send, bytes, 1);
  }
}

void time_burst(std::string_view title, Events& sender, Node& receiver_node, std::size_t count,
                const Value& payload) {
  std::binary_semaphore all_handled(0);
  std::size_t handled = 0;
  Events receiver = Events::start(receiver_node).value();
  const std::string topic = new_name();
  receiver
      .on(topic,
          [&](const Event& event) {
            if (event.missed == 0 && ++handled % count == 0) all_handled.release();
          })
      .value();
  sender.wait_for_subscribers(topic, 1).value();
  const auto emit = [&] {
    for (std::size_t i = 0; i < count; ++i) sender.emit(topic, payload).value();
    return all_handled.try_acquire_for(kDefaultTimeout);
  };
  beside_plain_sends(title, emit, payload.to_msgpack(), count);
}

}  // namespace

void time_calls(Node& server_node, Node& client_node) {
  Endpoint server(server_node);
  Endpoint client(client_node);
  for (const auto time : {time_single_calls, time_values, time_items, time_tensors}) {
    time(server, client, server_node.peer_id());
  }
}

void time_events(Node& sender_node, Node& receiver_node) {
  Events sender = Events::start(sender_node).value();
  time_burst("100,000 small events", sender, receiver_node, 100'000,
             Map{{"step", 120}, {"loss", 0.5}});
  time_burst("50 events of 1 MiB", sender, receiver_node, 50, Bytes(random_bytes(1 << 20)));
}

}  // namespace hivekad::bench
