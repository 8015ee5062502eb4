// A manifest as bytes. docs/protocol.md has the format.

#include <algorithm>
#include <optional>

#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "core/varint.hpp"
#include "models/content/cuts.hpp"
#include "models/content/manifest.hpp"
#include "tensor/dtype.hpp"
#include "tensor/input_file.hpp"

namespace hivekad::models {
namespace {

using tensor::bad_input;

// These bound what a stranger's manifest can make us allocate.
constexpr std::size_t kMaxTensors = std::size_t{1} << 19;
constexpr std::size_t kMaxAxesInAll = 4 * kMaxTensors;

constexpr std::uint64_t kRequiresGrad = 1;
constexpr std::uint64_t kPinMemory = 2;

Result<> take_files(std::string_view& input, Manifest& manifest) {
  const auto count = take_varint(input);
  if (!count || *count > kMaxPaths) return bad_input("it has over {} files", kMaxPaths);
  while (manifest.files.size() < *count) {
    const auto path = take_prefixed(input);
    const auto chunks = take_varint(input);
    if (!path || !chunks) return bad_input("file {} is unreadable", manifest.files.size());
    if (auto sound = *count == 1 && path->empty() ? Result<>() : check_path(*path); !sound) {
      return sound;
    }
    if (!manifest.files.empty() && manifest.files.back().path >= *path) {
      return bad_input("its files are out of order");
    }
    manifest.add_file(std::string(*path));
    while (manifest.files.back().chunks < *chunks) {
      const std::uint64_t size = take_varint(input).value_or(0);
      if (size == 0 || size > manifest.chunk_bytes || input.size() < kHashBytes) {
        return bad_input("chunk {} is unreadable", manifest.chunks.size());
      }
      Hash hash;
      std::copy_n(input.begin(), kHashBytes, hash.begin());
      input.remove_prefix(kHashBytes);
      manifest.add_chunk(size, hash);
    }
  }
  return {};
}

Result<> take_empty_folders(std::string_view& input, Manifest& manifest) {
  const auto count = take_varint(input);
  const std::size_t most = manifest.is_folder() ? kMaxPaths - manifest.files.size() : 0;
  if (!count || *count > most) return bad_input("it has over {} empty folders", most);
  while (manifest.empty_folders.size() < *count) {
    const std::string_view path = take_prefixed(input).value_or("");
    if (auto sound = check_path(path); !sound) return sound;
    manifest.empty_folders.emplace_back(path);
  }
  return {};
}

Result<> check_no_file_is_a_folder(const Manifest& manifest) {
  const auto is_under_a_file = [&](std::string_view path) {
    for (auto end = path.find('/'); end != path.npos; end = path.find('/', end + 1)) {
      if (manifest.find(path.substr(0, end)) != nullptr) return true;
    }
    return false;
  };
  const auto is_taken = [&](const std::string& path) { return is_under_a_file(path + '/'); };
  if (std::ranges::any_of(manifest.files, is_under_a_file, &Manifest::File::path) ||
      std::ranges::any_of(manifest.empty_folders, is_taken)) {
    return bad_input("one of its paths is both a file and a folder");
  }
  return {};
}

std::optional<Manifest::Tensor> take_tensor(std::string_view& input, std::size_t& axes_left) {
  const auto name = take_prefixed(input);
  const auto dtype = parse_dtype(take_prefixed(input).value_or(""));
  auto device = tensor::parse_device(take_prefixed(input).value_or(""));
  const auto flags = take_varint(input);
  const auto begin = take_varint(input);
  const auto axes = take_varint(input);
  if (!name || !dtype || !device || !flags || !begin || !axes || *axes > axes_left) {
    return std::nullopt;
  }
  axes_left -= *axes;
  Manifest::Tensor it{{*begin},
                      {.dtype = *dtype,
                       .device = std::move(*device),
                       .requires_grad = (*flags & kRequiresGrad) != 0,
                       .pin_memory = (*flags & kPinMemory) != 0,
                       .name = std::string(*name)}};
  while (it.description.shape.size() < *axes) {
    const auto length = take_varint(input);
    if (!length) return std::nullopt;
    it.description.shape.push_back(static_cast<std::int64_t>(*length));
  }
  return it;
}

Result<> take_tensors(std::string_view& input, Manifest& manifest) {
  const auto count = take_varint(input);
  if (!count || *count > kMaxTensors) return bad_input("it has over {} tensors", kMaxTensors);
  std::vector<Manifest::Tensor>& tensors = manifest.tensors;
  for (std::size_t axes_left = kMaxAxesInAll; tensors.size() < *count;) {
    auto next = take_tensor(input, axes_left);
    if (!next) return bad_input("tensor {} is unreadable", tensors.size());
    const auto size = checked_size(next->description);
    if (!size) return size.error();
    next->size = *size;
    if (!tensors.empty() && tensors.back().description.name >= next->description.name) {
      return bad_input("its tensors are out of order");
    }
    if (manifest.files.empty() || next->begin > manifest.size() ||
        next->size > manifest.file_at(next->begin).end() - next->begin) {
      return bad_input("tensor {} is not inside a file", tensors.size());
    }
    tensors.push_back(std::move(*next));
  }
  return {};
}

/// A fetch that wants only the tensors relies on this.
Result<> check_tensors_fill_their_chunks(const Manifest& manifest) {
  std::vector<Range> ranges;
  for (const Range& tensor : manifest.tensors) {
    if (tensor.size > 0) ranges.push_back(tensor);
  }
  std::ranges::sort(ranges, {}, &Range::begin);
  const auto is_cut = [&](std::uint64_t offset) {
    return offset == manifest.size() ||
           std::ranges::binary_search(manifest.chunks, offset, {}, &Range::begin);
  };
  std::uint64_t end = 0;
  for (const Range& range : ranges) {
    if (range.begin < end) return bad_input("its tensors overlap");
    if (range.begin > end && !(is_cut(end) && is_cut(range.begin))) {
      return bad_input("a chunk is only partly in its tensors");
    }
    end = range.end();
  }
  return is_cut(end) ? Result<>() : bad_input("a chunk is only partly in its tensors");
}

/// Room for later releases. A reader may skip a section with an even tag, but not an odd one.
Result<> skip_sections(std::string_view input) {
  while (!input.empty()) {
    const auto tag = take_varint(input);
    if (!tag || !take_prefixed(input)) return bad_input("its end is unreadable");
    if (*tag % 2 != 0) return bad_input("it needs a later release of hivekad");
  }
  return {};
}

}  // namespace

Result<Manifest> Manifest::parse(std::string_view bytes) {
  if (bytes.size() > kMaxManifestBytes) return bad_input("it is over {} bytes", kMaxManifestBytes);
  Manifest manifest{take_varint(bytes).value_or(0)};
  if (manifest.chunk_bytes < kLeastChunkBytes || manifest.chunk_bytes > kMaxChunkBytes) {
    return bad_input("its length of chunks is bad");
  }
  Result<> sound = take_files(bytes, manifest);
  if (sound) sound = take_empty_folders(bytes, manifest);
  if (sound) sound = check_no_file_is_a_folder(manifest);
  if (sound) sound = take_tensors(bytes, manifest);
  if (sound) sound = check_tensors_fill_their_chunks(manifest);
  if (sound) sound = skip_sections(bytes);
  if (!sound) return sound.error();
  return manifest;
}

std::string Manifest::serialize() const {
  std::string bytes;
  append_varint(bytes, chunk_bytes);
  append_varint(bytes, files.size());
  for (const File& file : files) {
    append_prefixed(bytes, file.path);
    append_varint(bytes, file.chunks);
    for (const Chunk& chunk : chunks_of(file)) {
      append_varint(bytes, chunk.size);
      bytes += as_chars(chunk.hash);
    }
  }
  append_varint(bytes, empty_folders.size());
  for (const std::string& path : empty_folders) append_prefixed(bytes, path);
  append_varint(bytes, tensors.size());
  for (const Tensor& tensor : tensors) {
    const TensorDescription& it = tensor.description;
    append_prefixed(bytes, it.name);
    append_prefixed(bytes, to_string(it.dtype));
    append_prefixed(bytes, it.device);
    append_varint(bytes, (it.requires_grad ? kRequiresGrad : 0) | (it.pin_memory ? kPinMemory : 0));
    append_varint(bytes, tensor.begin);
    append_varint(bytes, it.shape.size());
    for (const auto length : it.shape) append_varint(bytes, static_cast<std::uint64_t>(length));
  }
  return bytes;
}

}  // namespace hivekad::models
