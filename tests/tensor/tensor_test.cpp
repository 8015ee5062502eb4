#include <array>

#include <dlpack/dlpack.h>
#include <gtest/gtest.h>

#include <hivekad/dlpack.hpp>
#include <hivekad/files.hpp>
#include <hivekad/tensor_message.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "core/varint.hpp"
#include "files.hpp"
#include "support/results.hpp"
#include "tensor/floats.hpp"

namespace hivekad::test {
namespace {

using namespace std::string_literals;
using Numbers = std::vector<double>;

Numbers numbers_of(const Tensor& source) {
  Numbers numbers;
  const auto read = [&]<class T>(T) {
    const auto* elements = reinterpret_cast<const T*>(source.bytes().data());
    for (std::size_t i = 0; i < source.size(); ++i) numbers.push_back(double(elements[i]));
  };
  tensor::with_float_type(source.dtype(), read);
  if (source.dtype() == DType::int64) read(std::int64_t{});
  if (source.dtype() == DType::boolean) read(bool{});
  return numbers;
}

Tensor tensor_of(const Tensor::Shape& shape, DType dtype, const Numbers& numbers) {
  Tensor made = Tensor::zeros(shape, dtype).value();
  const auto write = [&]<class T>(T) {
    auto* elements = reinterpret_cast<T*>(made.mutable_bytes().data());
    for (std::size_t i = 0; i < made.size(); ++i) elements[i] = static_cast<T>(numbers.at(i));
  };
  tensor::with_float_type(dtype, write);
  if (dtype == DType::int64) write(std::int64_t{});
  if (dtype == DType::boolean) write(bool{});
  return made;
}

Tensor matrix() {
  return Tensor::of<float>({2, 3}, {0, 1, 2, 3, 4, 5}).value();
}

TEST(Tensor, CopiesShareAndClonesDoNot) {
  Tensor first = matrix();
  const Tensor shared = first;  // NOLINT(performance-unnecessary-copy-initialization)
  const Tensor cloned = first.clone().value();
  first.as<float>()[5] = 9;
  EXPECT_EQ(shared.as<float>()[5], 9);
  EXPECT_EQ(cloned.as<float>()[5], 5);
  EXPECT_THROW(first.as<double>(), Exception);
  EXPECT_EQ(schema_hash({first.description()}).hex(), "146f7c5c169704cb31db7afcc541179aee51384c");
}

TEST(Tensor, RefusesBytesThatDoNotFit) {
  alignas(8) std::array<char, 9> bytes{};
  EXPECT_TRUE(fails(Tensor::of<float>({2, 3}, {1}), kInvalid, "[2, 3] takes 24 bytes, and 4"));
  EXPECT_TRUE(fails(Tensor::zeros({-1}, DType::int8), kInvalid, "length of -1"));
  EXPECT_TRUE(fails(Tensor::zeros({1LL << 40, 1LL << 40}, DType::int8), kInvalid, "too large"));
  EXPECT_TRUE(fails(Tensor::borrow({2}, DType::int32, {&bytes[1], 8}), kInvalid, "not aligned"));
  EXPECT_EQ(Tensor::borrow({2}, DType::int32, {bytes.data(), 8})->bytes().data(), bytes.data());
}

/// Another library's tensor of 0 to 5, which counts how often it is deleted.
struct Foreign {
  std::array<float, 6> elements{0, 1, 2, 3, 4, 5};
  Tensor::Shape shape{2, 3};
  Tensor::Shape strides;
  int deletions = 0;
  DLManagedTensor managed{{elements.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data()},
                          &deletions,
                          [](DLManagedTensor* it) { ++*static_cast<int*>(it->manager_ctx); }};

  Result<Tensor> import() {
    if (!strides.empty()) managed.dl_tensor.strides = strides.data();
    return from_dlpack(&managed);
  }
};

TEST(DLPack, SharesContiguousElementsUntilTheLastUserIsGone) {
  Foreign foreign{.strides = {3, 1}};
  DLManagedTensor* exported = to_dlpack(foreign.import().value());
  EXPECT_EQ(exported->dl_tensor.data, foreign.elements.data());
  EXPECT_EQ(exported->dl_tensor.strides[0], 3);
  EXPECT_EQ(foreign.deletions, 0);
  exported->deleter(exported);
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, CopiesStridedElements) {
  const auto read = [](Tensor::Shape strides, std::uint64_t offset) {
    Foreign foreign{.strides = std::move(strides)};
    foreign.managed.dl_tensor.byte_offset = offset;
    const Tensor copy = foreign.import().value();
    EXPECT_EQ(foreign.deletions, 1);
    return numbers_of(copy);
  };
  EXPECT_EQ(read({1, 2}, 0), (Numbers{0, 2, 4, 1, 3, 5}));
  EXPECT_EQ(read({-3, -1}, 20), (Numbers{5, 4, 3, 2, 1, 0}));
  EXPECT_EQ(read({0, 1}, 4), (Numbers{1, 2, 3, 1, 2, 3}));
}

TEST(DLPack, DeletesWhatItRefuses) {
  const auto refuses = [](void (*spoil)(DLTensor&), const char* text) {
    Foreign foreign;
    spoil(foreign.managed.dl_tensor);
    EXPECT_TRUE(fails(foreign.import(), kInvalid, text));
    EXPECT_EQ(foreign.deletions, 1) << text;
  };
  refuses([](DLTensor& it) { it.device.device_type = kDLCUDA; }, "copy it to the host");
  refuses([](DLTensor& it) { it.dtype.lanes = 4; }, "4 lanes");
  refuses([](DLTensor& it) { it.shape[0] = -2; }, "length of -2");
  refuses([](DLTensor& it) { it.data = nullptr; }, "no data");
  EXPECT_TRUE(fails(from_dlpack(nullptr), kInvalid, "null"));
}

TEST(TensorMessage, EveryDTypeSurvivesItAndDLPack) {
  for (int i = 0; i <= static_cast<int>(DType::float4_e2m1fn_x2); ++i) {
    Tensor sent = Tensor::zeros({3, 2}, DType{i}).value();
    sent.mutable_bytes().back() = 1;
    for (const bool widen : {false, true}) {
      const auto message = encode_tensor(sent, {.widen_bfloat16 = widen}).value();
      const Tensor back = from_dlpack(to_dlpack(decode_tensor(message).value())).value();
      EXPECT_EQ(back.description(), sent.description());
      EXPECT_EQ(back.bytes(), sent.bytes());
    }
  }
}

Numbers numbers_in(const Value& list) {
  Numbers numbers;
  for (const Value& item : list.as<List>()) {
    if (const auto* flag = item.get_if<bool>()) numbers.push_back(*flag ? 1 : 0);
    if (const auto* whole = item.get_if<std::int64_t>()) numbers.push_back(double(*whole));
    if (const auto* real = item.get_if<double>()) numbers.push_back(*real);
  }
  return numbers;
}

TEST(TensorMessage, AgreesWithEveryVector) {
  const Value rows = Value::parse(read_file(HIVEKAD_VECTORS "/tensors.json").value()).value();
  const Map encodable{{"NONE", 0}, {"MEANSTD_16BIT", 1}, {"FLOAT16", 2}};
  ASSERT_EQ(rows.as<List>().size(), 12U);
  for (const Value& row : rows.as<List>()) {
    const auto field = [&](const char* name) { return *row.as<Map>().find(name); };
    SCOPED_TRACE(testing::Message() << field("dtype") << field("shape") << field("compression"));
    const Numbers lengths = numbers_in(field("shape"));
    const Tensor source =
        tensor_of({lengths.begin(), lengths.end()}, *parse_dtype(field("dtype").as<std::string>()),
                  numbers_in(field("elements")));
    const Bytes message = Bytes::from_hex(field("message").as<std::string>()).value();
    const Tensor decoded = decode_tensor(message.str()).value();
    EXPECT_EQ(decoded.description(), source.description());
    EXPECT_EQ(numbers_of(decoded), numbers_in(field("decoded")));

    const Value* number = encodable.find(field("compression"));
    if (number == nullptr) continue;
    const auto compression = static_cast<Compression>(number->as<std::int64_t>());
    const std::string ours = encode_tensor(source, {compression}).value();
    if (compression != Compression::meanstd_16bit) {
      EXPECT_EQ(to_hex(ours), message.hex());
      continue;
    }
    // The last bit of a mean depends on the order of the sum, which differs among torch's builds.
    ASSERT_EQ(ours.size(), message.size());
    const Numbers back = numbers_of(decode_tensor(ours).value());
    for (std::size_t i = 0; i < back.size(); ++i)
      EXPECT_NEAR(back[i], numbers_of(decoded)[i], 1e-6);
  }
}

template <class T>
std::string raw(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

std::string message(const std::string& data, const Tensor::Shape& shape, int compression = 0,
                    const std::string& dtype = "float32", int chunks = 0) {
  std::string bytes = "\x0a";
  append_prefixed(bytes, data);
  for (const std::int64_t length : shape) append_varint(bytes += '\x10', length);
  append_prefixed(bytes += '\x22', dtype);
  return bytes + '\x28' + char(compression) + '\x30' + char(chunks);
}

TEST(TensorMessage, ScalesEachBlock) {
  const std::string data = raw<std::int64_t>({2, 2}) + raw<float>({10, 100, -0.5, 0.25}) +
                           std::string(4095, '\0') + "\1\1\0"s;
  const Numbers numbers = numbers_of(decode_tensor(message(data, {2, 2049}, 5)).value());
  EXPECT_EQ(Numbers(numbers.end() - 4, numbers.end()), (Numbers{-5, 2.5, 25, -50}));
}

TEST(TensorMessage, RefusesWhatDisagreesWithItself) {
  constexpr std::int64_t kMost = 0xffffffff;
  const std::string code = raw<float>({1});
  const std::vector<std::pair<std::string, const char*>> cases = {
      {"", "no dtype"},
      {"\x0a\x05x", "cut short"},
      {message("1234", {2}), "[2] takes 8 bytes, and 4"},
      {message("123456", {2}, 0, "bfloat16"), "takes 4 bytes, and 6"},
      {message("1234", {kMost, 1 << 20}), "and 4 were given"},
      {message("", {kMost, kMost, kMost}), "too large"},
      {message("", {1 << 30, 1 << 30, 0}, 1), "too large"},
      {message("", {kMost + 1}), "32 bits"},
      {message("1234", Tensor::Shape(65, 1)), "more than 64 axes"},
      {message("1234", {1}, 0, "object\n"), "unknown dtype 'object\\n'"},
      {message("1234", {1}, 6), "unknown compression 6"},
      {message("12", {1}, 2, "int32"), "int32 cannot be compressed"},
      {message("1234", {1}, 2), "takes 2 bytes, and 4"},
      {message("12345678", {2}, 1), "takes 12 bytes, and 8"},
      {message("1234567890", {}, 1), "a scalar"},
      {message("1234", {1}, 3), "ends before"},
      {message(raw<std::int64_t>({-1}) + "x", {1}, 3), "the most is 256"},
      {message(raw<std::int64_t>({2}) + code + "x", {1}, 4), "need 17 bytes, and it has 13"},
      {message(raw<std::int64_t>({1}) + code + "\1", {1}, 4), "past the end of its codebook"},
      {message(raw<std::int64_t>({0, 1}) + code + '\0', {1}, 5), "0 scales for 1 blocks"},
      {message(raw<std::int64_t>({1, 1}) + code + '\0', {1}, 5), "need 25 bytes"},
      {message("1234", {2}, 0, "float32", 2), "first of 2 chunks"},
  };
  for (const auto& [bytes, text] : cases) {
    EXPECT_TRUE(fails(decode_tensor(bytes), ErrorCode::malformed, text)) << text;
  }
  EXPECT_EQ(decode_tensor(message("\0\7"s, {2}, 0, "bool"))->bytes(), "\0\1"s);
}

TEST(TensorMessage, SaysWhatItCannotEncode) {
  const auto zeros = [](DType dtype) { return Tensor::zeros({2}, dtype).value(); };
  EXPECT_TRUE(fails(encode_tensor(zeros(DType::int8), {Compression::float16}), kInvalid, "int8"));
  EXPECT_TRUE(fails(encode_tensor(zeros(DType::bfloat16), {Compression::float16}), kInvalid));
  EXPECT_TRUE(fails(encode_tensor(*Tensor::zeros({0, 1LL << 32}, DType::int8)), kInvalid, "32"));
  EXPECT_TRUE(fails(split_tensor(matrix(), {}, {.chunk_bytes = 0}), kInvalid, "chunk_bytes"));
}

std::vector<std::string> split(const Tensor& source, const EncodeOptions& options) {
  std::vector<std::string> messages;
  const auto keep = [&](std::string_view bytes) -> Result<> {
    messages.emplace_back(bytes);
    return {};
  };
  split_tensor(source, keep, options).value();
  return messages;
}

TEST(TensorCombiner, JoinsOneTensorAfterAnother) {
  TensorCombiner combiner;
  for (Tensor source : {matrix(), *Tensor::of<float>({0, 3}, {}), *Tensor::of<double>({}, {7})}) {
    source.set_requires_grad(true);
    for (const std::size_t chunk_bytes : {1UL, 5UL, 12UL, 24UL, ~0UL}) {
      for (const Compression compression : {Compression::none, Compression::float16}) {
        std::optional<Tensor> whole;
        for (const auto& part : split(source, {compression, true, chunk_bytes})) {
          ASSERT_FALSE(whole);
          whole = combiner.add(part).value();
        }
        ASSERT_TRUE(whole);
        EXPECT_EQ(whole->description(), source.description());
        EXPECT_EQ(whole->bytes(), source.bytes());
        EXPECT_TRUE(succeeds(combiner.finish()));
      }
    }
  }
}

TEST(TensorCombiner, RefusesTooMuchAndTooLittle) {
  const auto parts = split(matrix(), {.chunk_bytes = 16});
  EXPECT_TRUE(fails(TensorCombiner(23).add(parts[0]), ErrorCode::refused, "limit of 23"));
  EXPECT_TRUE(fails(TensorCombiner(23).add(message("", {1 << 30, 0}, 1)), ErrorCode::refused));
  TensorCombiner combiner(24);
  EXPECT_TRUE(fails(combiner.add(parts[1]), ErrorCode::malformed, "no dtype"));
  for (const auto& [second, text] :
       {std::pair(parts[0], "a new tensor begins"),
        std::pair("\x0a\x09_________"s, "more than the 24 bytes"),
        std::pair("\x0a\x01_"s, "takes 24 bytes, and 17"), std::pair(""s, "empty")}) {
    ASSERT_TRUE(succeeds(combiner.add(parts[0])));
    EXPECT_TRUE(fails(combiner.finish(), ErrorCode::malformed, "missing: 1"));
    EXPECT_TRUE(fails(combiner.add(second), ErrorCode::malformed, text));
  }
}

TEST(TensorMessage, GoesIntoTheCallersMemoryOfExactlyItsSize) {
  const Tensor source = Tensor::zeros({3, 100}, DType::float32).value();
  for (const Compression compression :
       {Compression::none, Compression::meanstd_16bit, Compression::blockwise_8bit}) {
    std::string message(encoded_size(source, {compression}).value(), 'x');
    ASSERT_TRUE(encode_tensor_into(message, source, {compression}));
    EXPECT_EQ(message, encode_tensor(source, {compression}).value());
    message.pop_back();
    EXPECT_TRUE(fails(encode_tensor_into(message, source, {compression}), kInvalid, "were given"));
  }
}

}  // namespace
}  // namespace hivekad::test
