// Adds tensors for stock hivemind, and asks it to. It prints its address, and then for each line
// "ADDRESS HANDLER ROWS COLUMNS ROWS COLUMNS" the outcome of that call. Requests and replies are
// hivemind's ExpertRequest and ExpertResponse: lists of tensor messages, in field 2.

#include <iostream>
#include <numeric>

#include <hivekad/endpoint.hpp>
#include <hivekad/tensor_message.hpp>

#include "core/protobuf.hpp"

namespace hivekad {
namespace {

using Tensors = std::vector<Tensor>;
constexpr std::uint32_t kTensors = 2;

std::string wrap(std::string_view message) {
  std::string list;
  protozero::pbf_writer writer(list);
  add_bytes(writer, kTensors, message);
  return list;
}

std::vector<std::string_view> unwrap(std::string_view list) {
  std::vector<std::string_view> messages;
  for (auto reader = reader_of(list); reader.next(kTensors);)
    messages.push_back(take_bytes(reader));
  return messages;
}

Tensors decode_all(std::string_view list) {
  Tensors tensors;
  for (const auto message : unwrap(list)) tensors.push_back(decode_tensor(message).value());
  return tensors;
}

Tensors receive_all(ItemStream& items) {
  Tensors tensors;
  TensorCombiner combiner;
  while (const auto item = items.receive().value()) {
    for (const auto message : unwrap(*item)) {
      if (auto whole = combiner.add(message).value()) tensors.push_back(*whole);
    }
  }
  combiner.finish().value();
  return tensors;
}

void send(ItemStream& items, const Tensor& tensor) {
  split_tensor(tensor, [&](std::string_view part) { return items.send(wrap(part)); }).value();
}

Tensor add(const Tensors& terms) {
  if (terms.at(0).shape() != terms.at(1).shape()) throw std::runtime_error("the shapes differ");
  Tensor sum = terms[0].clone().value();
  std::ranges::transform(sum.as<float>(), terms[1].as<float>(), sum.as<float>().begin(),
                         std::plus());
  return sum;
}

/// Encodes a tensor anew, with the compression whose number is in a second one.
std::string recode(const Caller&, std::string_view request) {
  const Tensors tensors = decode_all(request);
  const auto compression = static_cast<Compression>(tensors.at(1).as<std::int64_t>()[0]);
  return wrap(encode_tensor(tensors[0], {compression}).value());
}

Tensor count_up(const Tensor::Shape& shape) {
  Tensor tensor = Tensor::zeros(shape, DType::float32).value();
  std::iota(tensor.as<float>().begin(), tensor.as<float>().end(), 0.F);
  return tensor;
}

Tensor ask(Endpoint& endpoint, const std::string& address, const std::string& name,
           const Tensors& terms) {
  if (name == "add") {
    const std::string request = wrap(*encode_tensor(terms[0])) + wrap(*encode_tensor(terms[1]));
    return decode_all(endpoint.call_unary(address, name, request).value()).at(0);
  }
  ItemStream items = endpoint.call_streaming(address, name).value();
  for (const Tensor& term : terms) send(items, term);
  items.finish().value();
  return receive_all(items).at(0);
}

void run() {
  Node node = Node::start().value();
  Endpoint endpoint(node);
  const auto add_whole = [](const Caller&, std::string_view request) {
    return wrap(encode_tensor(add(decode_all(request))).value());
  };
  const auto add_chunks = [](const Caller&, ItemStream& it) { send(it, add(receive_all(it))); };
  endpoint.add_unary_handler("add", add_whole).value();
  endpoint.add_unary_handler("recode", recode).value();
  endpoint.add_streaming_handler("add_chunks", add_chunks).value();
  std::cout << node.addresses().at(0) << '\n';

  std::string address;
  std::string name;
  Tensor::Shape a(2);
  Tensor::Shape b(2);
  while (std::cin >> address >> name >> a[0] >> a[1] >> b[0] >> b[1]) {
    try {
      const Tensor sum = ask(endpoint, address, name, {count_up(a), count_up(b)});
      std::cout << Bytes(std::string(sum.bytes())).hex() << '\n';
    } catch (const Exception& error) {
      std::cout << to_string(error.code()) << ": " << error.what() << '\n';
    }
  }
}

}  // namespace
}  // namespace hivekad

int main() try { hivekad::run(); } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
