// One peer has another double a tensor, and then fetches its model.

#include <iostream>

#include <hivekad/hivekad.hpp>

namespace {

std::string twice(const hivekad::Caller&, std::string_view request) {
  // value() throws on a bad message, and the caller gets the reason.
  hivekad::Tensor tensor = hivekad::decode_tensor(request).value();
  for (float& element : tensor.as<float>()) element *= 2;
  return hivekad::encode_tensor(tensor).value();
}

void print(std::string_view label, const hivekad::Tensor& tensor) {
  std::cout << label << ':';
  for (const float element : tensor.as<float>()) std::cout << ' ' << element;
  std::cout << '\n';
}

}  // namespace

int main() try {
  auto first = hivekad::Node::start().value();
  auto second = hivekad::Node::start({.initial_peers = first.addresses()}).value();
  const auto weight = hivekad::Tensor::of<float>({2, 2}, {1, 2, 3, 4}).value();

  hivekad::Endpoint server(first);
  server.add_unary_handler("twice", twice).value();
  const auto request = hivekad::encode_tensor(weight, {hivekad::Compression::float16}).value();
  const auto reply = hivekad::Endpoint(second).call_unary(first.peer_id(), "twice", request);
  print("doubled", hivekad::decode_tensor(reply.value()).value());

  // To fetch a model, it is enough to know the shapes and dtypes of its tensors.
  const hivekad::NamedTensors model{{"weight", weight}};
  const auto served = hivekad::ServedModel::start(first, model, {.version = 7}).value();
  const auto hash = hivekad::schema_hash({{.shape = {2, 2}, .dtype = hivekad::DType::float32}});
  const auto fetched = hivekad::fetch_tensors(second, hash).value();
  std::cout << "version " << fetched.model.version << " of ";
  print("'weight'", fetched.tensors.at("weight"));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
