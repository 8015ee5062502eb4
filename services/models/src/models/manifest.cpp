#include "models/manifest.hpp"

#include <algorithm>
#include <optional>

#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "core/varint.hpp"
#include "tensor/dtype.hpp"
#include "tensor/input_file.hpp"

namespace hivekad::models {
namespace {

using tensor::bad_input;

// These bound what a stranger's manifest can make us allocate.
constexpr std::size_t kMaxTensors = std::size_t{1} << 19;
constexpr std::size_t kMaxAxesInAll = 4 * kMaxTensors;
constexpr std::size_t kMaxNameBytes = 4096;
constexpr std::uint64_t kMaxModelBytes = kMaxManifestBytes / kHashBytes * kChunkBytes;

constexpr std::uint64_t kRequiresGrad = 1;
constexpr std::uint64_t kPinMemory = 2;

Result<std::uint64_t> checked_size(const TensorDescription& it) {
  if (it.name.size() > kMaxNameBytes || !is_utf8(it.name) || it.name == "__metadata__") {
    return bad_input("a name must be UTF-8 of at most {} bytes, and not __metadata__",
                     kMaxNameBytes);
  }
  if (tensor::safetensors_name(it.dtype).empty()) {
    return bad_input("safetensors has no {}", to_string(it.dtype));
  }
  return tensor::byte_size(it);
}

std::optional<TensorDescription> take_tensor(std::string_view& input, std::size_t& axes_left) {
  const auto name = take_prefixed(input);
  const auto dtype = parse_dtype(take_prefixed(input).value_or(""));
  auto device = tensor::parse_device(take_prefixed(input).value_or(""));
  const auto flags = take_varint(input);
  const auto axes = take_varint(input);
  if (!name || !dtype || !device || !flags || !axes || *axes > axes_left) return std::nullopt;
  axes_left -= *axes;
  TensorDescription it{.dtype = *dtype,
                       .device = std::move(*device),
                       .requires_grad = (*flags & kRequiresGrad) != 0,
                       .pin_memory = (*flags & kPinMemory) != 0,
                       .name = std::string(*name)};
  while (it.shape.size() < *axes) {
    const auto length = take_varint(input);
    if (!length) return std::nullopt;
    it.shape.push_back(static_cast<std::int64_t>(*length));
  }
  return it;
}

std::string text_of(const std::vector<TensorDescription>& tensors, std::size_t index) {
  if (index >= tensors.size()) return "nothing";
  const TensorDescription& it = tensors[index];
  return fmt::format("{}{}{}{}{}", it.name.empty() ? "" : "'" + printable(it.name, 200) + "' ",
                     tensor::type_text(it), it.device == "cpu" ? "" : " on " + printable(it.device),
                     it.requires_grad ? " with gradient" : "", it.pin_memory ? " pinned" : "");
}

bool fits(const TensorDescription& offered, TensorDescription expected) {
  if (expected.name.empty()) expected.name = offered.name;
  if (auto device = tensor::parse_device(expected.device)) expected.device = *device;
  return offered == expected;
}

}  // namespace

std::string hash_of(std::string_view bytes) {
  return std::string(as_chars(sha256(bytes)));
}

Result<Manifest> Manifest::of(std::vector<TensorDescription> tensors) {
  if (tensors.size() > kMaxTensors) return bad_input("it has over {} tensors", kMaxTensors);
  Manifest manifest;
  std::size_t axes = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    auto size = checked_size(tensors[i]);
    if (i > 0 && tensors[i - 1].name >= tensors[i].name) size = bad_input("it is out of order");
    if (!size) return size.error().within("tensor '" + printable(tensors[i].name, 200) + "'");
    axes += tensors[i].shape.size();
    if (axes > kMaxAxesInAll) return bad_input("it has over {} axes in all", kMaxAxesInAll);
    if (*size > kMaxModelBytes - manifest.bytes()) return bad_input("it is over 2 TiB");
    manifest.ends_.push_back(manifest.bytes() + *size);
  }
  manifest.tensors_ = std::move(tensors);
  return manifest;
}

Result<Manifest> Manifest::parse(std::string_view bytes) {
  const auto count = take_varint(bytes);
  if (!count || *count > kMaxTensors) return bad_input("its number of tensors is bad");
  std::vector<TensorDescription> tensors;
  for (std::size_t axes_left = kMaxAxesInAll; tensors.size() < *count;) {
    auto next = take_tensor(bytes, axes_left);
    if (!next) return bad_input("tensor {} is unreadable", tensors.size());
    tensors.push_back(std::move(*next));
  }
  auto manifest = of(std::move(tensors));
  if (!manifest) return manifest;
  if (bytes.size() != manifest->chunks() * kHashBytes) {
    return bad_input("it has {} bytes of hashes for {} chunks", bytes.size(), manifest->chunks());
  }
  manifest->hashes_ = bytes;
  return manifest;
}

std::string Manifest::serialize() const {
  std::string bytes;
  append_varint(bytes, tensors_.size());
  for (const TensorDescription& it : tensors_) {
    append_prefixed(bytes, it.name);
    append_prefixed(bytes, to_string(it.dtype));
    append_prefixed(bytes, it.device);
    append_varint(bytes, (it.requires_grad ? kRequiresGrad : 0) | (it.pin_memory ? kPinMemory : 0));
    append_varint(bytes, it.shape.size());
    for (const auto length : it.shape) append_varint(bytes, static_cast<std::uint64_t>(length));
  }
  return bytes + hashes_;
}

std::size_t Manifest::chunk_size(std::uint64_t chunk) const {
  return std::min<std::uint64_t>(kChunkBytes, bytes() - chunk * kChunkBytes);
}

std::vector<Piece> Manifest::pieces(std::uint64_t chunk) const {
  const std::uint64_t begin = chunk * kChunkBytes;
  const std::uint64_t end = begin + chunk_size(chunk);
  std::vector<Piece> pieces;
  for (std::uint64_t at = begin; at < end; at += pieces.back().size) {
    const auto i = static_cast<std::size_t>(std::ranges::upper_bound(ends_, at) - ends_.begin());
    pieces.push_back(
        {i, at - (i == 0 ? 0 : ends_[i - 1]), at - begin, std::min(end, ends_[i]) - at});
  }
  return pieces;
}

bool Manifest::matches(std::uint64_t chunk, std::string_view data) const {
  // Whoever made the manifest could have hashed a chunk of another size.
  return data.size() == chunk_size(chunk) &&
         hashes_.compare(chunk * kHashBytes, kHashBytes, hash_of(data)) == 0;
}

Result<> check_tensors(const std::vector<TensorDescription>& offered,
                       const std::vector<TensorDescription>& expected) {
  const auto [first, other] = std::ranges::mismatch(offered, expected, fits);
  if (first == offered.end() && other == expected.end()) return {};
  const auto index = static_cast<std::size_t>(first - offered.begin());
  return fail(ErrorCode::refused, "wrong schema at tensor {}: expected {}, and the model has {}",
              index, text_of(expected, index), text_of(offered, index));
}

}  // namespace hivekad::models
