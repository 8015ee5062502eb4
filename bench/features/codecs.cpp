#include <random>

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <msgpack.hpp>

#include <hivekad/tensor_message.hpp>

#include "beside.hpp"
#include "features.hpp"

namespace hivekad::bench {
namespace {

void time_packing(std::string_view what, const Value& value) {
  constexpr std::string_view kFloor = "msgpack-c's own objects";
  const std::string packed = value.to_msgpack();
  const auto unpack = [&] { return msgpack::unpack(packed.data(), packed.size()); };
  const msgpack::object_handle object = unpack();
  const auto pack = [&] {
    msgpack::sbuffer buffer;
    msgpack::pack(buffer, *object);
    return buffer.size() > 0;
  };
  beside(
      fmt::format("Packing {}", what), [&] { return value.to_msgpack().size() == packed.size(); },
      kFloor, pack);
  beside(
      fmt::format("Unpacking {}", what),
      [&] { return static_cast<bool>(Value::from_msgpack(packed)); }, kFloor,
      [&] { return !unpack()->is_nil(); });
}

void time_tensor(std::string_view how, const Tensor& tensor, Compression compression) {
  const auto encode = [&] { return encode_tensor(tensor, {compression}).value(); };
  const std::string message = encode();
  const auto copy = [&] {
    std::string bytes(tensor.bytes());
    benchmark::DoNotOptimize(bytes);
    return !bytes.empty();
  };
  beside(
      fmt::format("Encoding 10 MB, `{}`", how), [&] { return encode().size() == message.size(); },
      "a copy", copy);
  beside(
      fmt::format("Decoding 10 MB, `{}`", how),
      [&] { return decode_tensor(message).value().shape() == tensor.shape(); }, "a copy", copy);
}

}  // namespace

void time_codecs() {
  std::minstd_rand random(1);
  std::normal_distribution<float> normal;
  List floats(900'000);
  for (Value& number : floats) number = normal(random);
  time_packing("900,000 floats", std::move(floats));
  time_packing("50,000 small dicts",
               List(50'000, Map{{"step", 120}, {"loss", 0.5}, {"host", "node-7"}}));

  std::vector<float> elements(10 * kMegabyte / sizeof(float));
  for (float& element : elements) element = normal(random);
  const Tensor tensor = Tensor::of({std::ssize(elements)}, elements).value();
  time_tensor("none", tensor, Compression::none);
  time_tensor("float16", tensor, Compression::float16);
}

}  // namespace hivekad::bench
