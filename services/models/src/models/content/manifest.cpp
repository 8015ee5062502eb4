#include "models/content/manifest.hpp"

#include <algorithm>

#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "tensor/dtype.hpp"
#include "tensor/input_file.hpp"

namespace hivekad::models {
namespace {

using tensor::bad_input;

constexpr std::size_t kMaxNameBytes = 4096;
constexpr std::size_t kMaxPathBytes = 1024;
constexpr std::size_t kMaxPathParts = 32;
constexpr std::size_t kMaxPartBytes = 255;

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

bool Manifest::Chunk::matches(std::string_view bytes) const {
  // Whoever made the manifest could have hashed a chunk of another size.
  return bytes.size() == size && sha256(bytes) == hash;
}

void Manifest::add_file(std::string path) {
  files.push_back({{size()}, std::move(path), chunks.size()});
}

void Manifest::add_chunk(std::size_t size, const Hash& hash) {
  File& file = files.back();
  chunks.push_back({{file.end(), size}, hash});
  file.size += size;
  ++file.chunks;
}

const Manifest::File* Manifest::find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(files, path, {}, &File::path);
  return found != files.end() && found->path == path ? &*found : nullptr;
}

const Manifest::File& Manifest::file_at(std::uint64_t offset) const {
  return *(std::ranges::upper_bound(files, offset, {}, &File::begin) - 1);
}

std::span<const Manifest::Chunk> Manifest::chunks_of(const File& file) const {
  return std::span(chunks).subspan(file.first_chunk, file.chunks);
}

std::vector<TensorDescription> Manifest::descriptions() const {
  std::vector<TensorDescription> all;
  all.reserve(tensors.size());
  for (const Tensor& tensor : tensors) all.push_back(tensor.description);
  return all;
}

std::uint64_t Manifest::tensor_bytes() const {
  std::uint64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.size;
  return bytes;
}

ModelInfo Manifest::info(std::string digest) const {
  ModelInfo model{
      .digest = Bytes(std::move(digest)), .bytes = tensor_bytes(), .file_bytes = size()};
  if (!tensors.empty()) model.schema_hash = schema_hash(descriptions());
  return model;
}

Result<> check_path(std::string_view path) {
  const auto bad = [&](std::string_view why) {
    return bad_input("the path '{}' {}", printable(path, 200), why);
  };
  if (path.size() > kMaxPathBytes) return bad(fmt::format("is over {} bytes", kMaxPathBytes));
  std::size_t parts = 0;
  for (std::size_t from = 0; from <= path.size(); ++parts) {
    const std::string_view part = path.substr(from, path.find('/', from) - from);
    if (part.empty() || part == "." || part == ".." || part.find('\0') != part.npos) {
      return bad("does not stay inside the model");
    }
    if (part.size() > kMaxPartBytes) return bad("has a name that is too long");
    from += part.size() + 1;
  }
  if (parts > kMaxPathParts) return bad(fmt::format("has over {} parts", kMaxPathParts));
  return {};
}

Result<std::uint64_t> checked_size(const TensorDescription& tensor) {
  Result<std::uint64_t> size = tensor::byte_size(tensor);
  if (tensor.name.size() > kMaxNameBytes || !is_utf8(tensor.name) ||
      tensor.name == "__metadata__") {
    size =
        bad_input("a name must be UTF-8 of at most {} bytes, and not __metadata__", kMaxNameBytes);
  } else if (tensor::safetensors_name(tensor.dtype).empty()) {
    size = bad_input("safetensors has no {}", to_string(tensor.dtype));
  }
  if (!size) return size.error().within("tensor '" + printable(tensor.name, 200) + "'");
  return size;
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
