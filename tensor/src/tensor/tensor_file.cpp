#include "tensor/tensor_file.hpp"

#include <algorithm>
#include <set>

#include <hivekad/text.hpp>

#include "tensor/json_forms.hpp"
#include "tensor/npy.hpp"

namespace hivekad::tensor {
namespace {

namespace fs = std::filesystem;
using Schema = std::vector<StoredTensor>;

Schema without_places(std::vector<TensorDescription> descriptions) {
  Schema schema;
  for (TensorDescription& description : descriptions) schema.push_back({std::move(description)});
  return schema;
}

/// Names the files that people mistake for tensor files. Empty for any other.
std::string_view mistaken_kind(const InputFile& file) {
  const std::string_view head = file.head();
  // A safetensors file starts with a length, which may look like anything.
  if (looks_like_safetensors(head)) return {};
  if (head.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer, not the file itself; run 'git lfs pull'";
  }
  if (head.starts_with("PK\x03\x04")) {
    return head.find(".npy") != head.npos
               ? "a NumPy .npz archive; unzip it and name its .npy files"
               : "a zip archive, such as a PyTorch pickle checkpoint; convert it to safetensors";
  }
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return "a pickle, such as a PyTorch checkpoint; convert it to safetensors";
  }
  if (head.starts_with("GGUF")) return "a GGUF model; use the model's safetensors files";
  if (trim(head).starts_with("<!") || trim(head).starts_with("<html")) {
    return "a web page; download the file itself";
  }
  return {};
}

Result<InputFile> open_tensor_file(const fs::path& path) {
  auto file = InputFile::open(path);
  if (!file) return file;
  if (const auto kind = mistaken_kind(*file); !kind.empty()) return bad_input("this is {}", kind);
  return file;
}

Result<Schema> read_safetensors(InputFile& file, const fs::path& path) {
  auto stored = read_safetensors_header(file);
  if (!stored) return stored;
  for (StoredTensor& tensor : *stored) tensor.file = path;
  return stored;
}

Result<Schema> read_shard(const fs::path& folder, const fs::path& name) {
  if (name.is_absolute() || std::ranges::count(name, fs::path("..")) > 0) {
    return bad_input("it is outside the model's folder");
  }
  auto file = open_tensor_file(folder / name);
  if (!file) return file.error();
  return read_safetensors(*file, folder / name);
}

Result<Schema> read_shards(const fs::path& folder, const WeightMap& index) {
  std::set<std::string> shards;
  for (const auto& [name, shard] : index) shards.insert(shard);
  Schema schema;
  WeightMap found;
  for (const std::string& shard : shards) {
    auto part = read_shard(folder, shard);
    if (!part) return part.error().within("shard " + printable(shard, 200));
    for (StoredTensor& tensor : *part) {
      const std::string& name = tensor.description.name;
      if (const auto [first, is_new] = found.emplace(name, shard); !is_new) {
        return bad_input("tensor '{}' is in both {} and {}", printable(name, 200),
                         printable(first->second), printable(shard));
      }
      schema.push_back(std::move(tensor));
    }
  }
  for (const auto& [name, shard] : index) {
    if (found[name] != shard) {
      return bad_input("tensor '{}' is missing from {}", printable(name, 200), printable(shard));
    }
  }
  sort_by_name(schema);
  return schema;
}

}  // namespace

Result<Schema> read_tensor_file(const fs::path& path) {
  auto file = open_tensor_file(path);
  if (!file) return file.error();
  if (looks_like_safetensors(file->head())) return read_safetensors(*file, path);
  if (file->head().starts_with(kNpyMagic)) {
    auto array = read_npy_header(*file);
    if (!array) return array.error();
    return without_places({std::move(*array)});
  }
  // Where the content says nothing, the name picks the reader that explains what is wrong.
  if (path.extension() == ".safetensors") return read_safetensors(*file, path);
  if (!looks_like_json(file->head()) && path.extension() != ".json") {
    return bad_input("not a safetensors, .npy or JSON file");
  }
  auto form = read_json_form(*file);
  if (!form) return form.error();
  // Links are not resolved: in the Hugging Face cache, shards lie beside the link to the index.
  if (const auto* index = std::get_if<WeightMap>(&*form))
    return read_shards(path.parent_path(), *index);
  return without_places(std::get<std::vector<TensorDescription>>(std::move(*form)));
}

void sort_by_name(Schema& tensors) {
  std::ranges::sort(tensors, {},
                    [](const StoredTensor& it) -> auto& { return it.description.name; });
}

}  // namespace hivekad::tensor
