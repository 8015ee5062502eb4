#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <hivekad/tensor.hpp>

// The protobuf of a tensor message. compression.hpp has the meaning of its data.

namespace hivekad::tensor {

/// A message's fields, unchecked.
struct Message {
  std::string_view data;
  Tensor::Shape shape;
  bool requires_grad = false;
  std::string_view dtype;
  std::int32_t compression = 0;
  std::int32_t chunks = 0;
};

/// Leaves out what has its default, as proto3 does.
std::string write(const Message& message);
/// All of a message but its data, which is to follow at once and so need not be copied.
std::string write_head(Message message);
/// What write() puts before data of this size.
std::string begin_data(std::size_t size);
/// Appends the tag and the length of a field whose `size` bytes are to follow.
void begin_field(std::string& out, std::uint32_t number, std::size_t size);

/// The result refers to `bytes`.
Result<Message> parse_message(std::string_view bytes);

Result<> check_axes(const Tensor::Shape& shape);
Result<TensorDescription> describe(const Message& message);

}  // namespace hivekad::tensor
