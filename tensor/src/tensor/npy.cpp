#include "tensor/npy.hpp"

#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "tensor/dtype.hpp"

namespace hivekad::tensor {
namespace {

/// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
Result<TensorDescription> describe_header(std::string_view header) {
  const auto parsed = Value::parse(header);
  if (!parsed) return bad_input("the .npy header: {}", parsed.error().message);
  const auto* fields = parsed->get_if<Map>();
  const Value* descr = fields ? fields->find("descr") : nullptr;
  const Value* shape = fields ? fields->find("shape") : nullptr;
  if (!descr || !shape || !shape->get_if<Tuple>()) {
    return bad_input("the .npy header needs a 'descr' and a 'shape' tuple");
  }

  std::string_view code;
  if (const auto* text = descr->get_if<std::string>()) code = *text;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const auto dtype = dtype_from_numpy(code);
  if (!dtype)
    return bad_input("torch has no dtype for NumPy's {}", printable(descr->to_literal(), 60));

  TensorDescription array{.dtype = *dtype};
  for (const Value& length : shape->as<Tuple>()) {
    const auto* number = length.get_if<std::int64_t>();
    if (!number)
      return bad_input("the shape has a length of {}", printable(length.to_literal(), 40));
    array.shape.push_back(*number);
  }
  return array;
}

}  // namespace

Result<TensorDescription> read_npy_header(InputFile& file) {
  constexpr std::size_t kLengthAt = kNpyMagic.size() + 2;
  if (auto there = file.require(kLengthAt, 4); !there) return there.error();
  const unsigned version = static_cast<std::uint8_t>(file.head()[kNpyMagic.size()]);
  if (version < 1 || version > 3) return bad_input("unknown .npy version {}", version);
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::size_t header_at = kLengthAt + length_bytes;
  const auto header =
      file.read_header(header_at, little_endian(file.head().substr(kLengthAt, length_bytes)));
  if (!header) return header.error();

  auto array = describe_header(*header);
  if (!array) return array;
  const auto bytes = byte_size(*array);
  if (!bytes) return bytes.error();
  if (auto whole = file.require(header_at + header->size(), *bytes); !whole) return whole.error();
  return array;
}

}  // namespace hivekad::tensor
