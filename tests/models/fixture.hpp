#pragma once

#include <algorithm>
#include <list>
#include <random>

#include <hivekad/files.hpp>

#include "models/faulty_holder.hpp"
#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {

namespace fs = std::filesystem;

inline constexpr auto kInvalid = ErrorCode::invalid_argument;
inline constexpr auto kRefused = ErrorCode::refused;
/// That of small models.
inline constexpr std::int64_t kChunkBytes = 16 << 10;

/// A little over that many chunks, with tensors that are odd and empty.
inline NamedTensors weights(unsigned seed, std::int64_t chunks = 2) {
  NamedTensors model{{"a.mask", *Tensor::zeros({3}, DType::uint8)},
                     {"b.empty", *Tensor::zeros({0, 4}, DType::float32)},
                     {"c.weight", *Tensor::zeros({chunks, kChunkBytes / 4}, DType::float32)},
                     {"d.\"step\"\n", *Tensor::zeros({}, DType::int64)}};
  std::minstd_rand random(seed);
  for (auto& [name, tensor] : model) {
    const std::span<char> bytes = tensor.mutable_bytes();
    for (std::size_t i = 0; i < bytes.size(); i += 251) bytes[i] = static_cast<char>(random());
  }
  return model;
}

inline bool same(const NamedTensors& a, const NamedTensors& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.description() == y.second.description() &&
           x.second.bytes() == y.second.bytes();
  });
}

/// The safetensors file that a fetch makes of these tensors.
inline std::string file_of(const NamedTensors& tensors) {
  const auto source = models::Source::share(tensors, {}).value();
  std::string bytes(source.manifest->size(), '\0');
  source.content.read(0, bytes).value();
  return bytes;
}

class Models : public testing::Test {
 protected:
  Node holder_node() { return join(seed, {.client_only = true}); }

  Result<ServedModel> try_to_serve(const auto& model, const ServeOptions& options = {}) {
    return ServedModel::start(nodes.emplace_back(holder_node()), model, options);
  }
  ServedModel serve(const auto& model, const ServeOptions& options = {}) {
    return try_to_serve(model, options).value();
  }

  FaultyHolder faulty(const NamedTensors& model, const FaultyHolder::Tamper& tamper,
                      const std::function<void(ModelInfo&)>& relabel = {}) {
    return {holder_node(), models::Source::share(model, {}).value(), tamper, relabel};
  }

  Node seed = Node::start().value();
  Node fetcher = client_of(seed);
  std::list<Node> nodes;
  TempDir folder;
};

}  // namespace hivekad::test
