// Our side of the tests of calls. It serves the test handlers, prints its address, and then makes
// the call that each line of its input asks for: (kind, callee, name, request).

#include <iostream>
#include <string>

#include "support/handlers.hpp"

namespace hivekad::test {
namespace {

Value through_a_stream(Stream stream, const List& values) {
  List replies;
  for (const Value& value : values) {
    stream.send(value).value();
    replies.push_back(stream.receive().value());
  }
  return replies;
}

Value through_items(ItemStream items, const List& requests) {
  for (const Value& request : requests) items.send(request.as<Bytes>().str()).value();
  items.finish().value();
  List replies;
  while (auto item = items.receive().value()) replies.emplace_back(Bytes(std::move(*item)));
  return replies;
}

Value call(Endpoint& endpoint, const Tuple& order) try {
  const auto& kind = order.at(0).as<std::string>();
  const Callee callee = order.at(1).as<std::string>();
  const auto& name = order.at(2).as<std::string>();
  const Value& request = order.at(3);
  if (kind == "value") return endpoint.call(callee, name, request).value();
  if (kind == "unary") return Bytes(*endpoint.call_unary(callee, name, request.as<Bytes>().str()));
  if (kind == "stream")
    return through_a_stream(*endpoint.open_stream(callee, name), request.as<List>());
  return through_items(*endpoint.call_streaming(callee, name), request.as<List>());
} catch (const Exception& error) {
  return Tuple{to_string(error.code()), error.what()};
}

}  // namespace
}  // namespace hivekad::test

int main(int argc, char** argv) try {
  using namespace hivekad;
  Node node = Node::start({.initial_peers = {argv + 1, argv + argc}}).value();
  Endpoint endpoint(node);
  test::add_test_handlers(endpoint);
  std::cout << node.addresses().at(0) << '\n' << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << test::call(endpoint, Value::parse(line)->as<Tuple>()) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
