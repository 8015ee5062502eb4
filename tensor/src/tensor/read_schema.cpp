#include <algorithm>
#include <map>
#include <set>
#include <system_error>

#include <hivekad/schema.hpp>
#include <hivekad/text.hpp>

#include "tensor/dtype.hpp"
#include "tensor/input_file.hpp"
#include "tensor/json_forms.hpp"
#include "tensor/model_files.hpp"
#include "tensor/npy.hpp"
#include "tensor/safetensors.hpp"

namespace hivekad {
namespace tensor {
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
  std::ranges::sort(schema, {},
                    [](const StoredTensor& it) -> auto& { return it.description.name; });
  return schema;
}

Result<Schema> read_file(const fs::path& path) {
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

/// The file that stands for the model in a folder.
Result<std::string> find_model(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    // macOS leaves a hidden twin beside each file that it copies to a foreign disk.
    if (std::string name = entry->path().filename(); name[0] != '.') names.insert(std::move(name));
  }
  if (error) return bad_input("cannot list the folder: {}", error.message());
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (names.contains(usual)) return usual;
  }
  // Pickles are chosen only so that the error can say what they are.
  for (const char* suffix :
       {".safetensors.index.json", ".safetensors", "model.bin", ".bin.index.json", ".pt", ".pth"}) {
    std::vector<std::string> found;
    std::ranges::copy_if(names, std::back_inserter(found),
                         [&](const std::string& name) { return name.ends_with(suffix); });
    if (found.empty()) continue;
    if (found[0].ends_with(".safetensors") && found[0].find("-of-0") != std::string::npos) {
      return bad_input("the folder has shards such as {}, but no index", printable(found[0]));
    }
    if (found.size() == 1) return found[0];
    return bad_input("the folder has both {} and {}; name the file that you mean",
                     printable(found[0]), printable(found[1]));
  }
  return bad_input("the folder has no safetensors file or index");
}

Result<Schema> read_path(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::is_directory(path, unreadable)) return read_file(path);
  const auto name = find_model(path);
  if (!name) return name.error();
  auto schema = read_file(path / *name);
  if (!schema) return schema.error().within(printable(*name));
  return schema;
}

}  // namespace

Result<std::vector<StoredTensor>> locate_tensors(const fs::path& path) {
  auto stored = read_path(path);
  if (stored && !stored->empty() && stored->front().file.empty()) {
    stored = bad_input("not a safetensors file, a sharded model's index, or a model's folder");
  }
  if (!stored) return stored.error().within(printable(path.string()));
  return stored;
}

Result<> apply_options(const SchemaOptions& options, std::vector<TensorDescription>& tensors) {
  const auto device = parse_device(options.device.value_or("cpu"));
  if (!device) return device.error();
  for (TensorDescription& description : tensors) {
    if (options.device) description.device = *device;
    if (options.requires_grad && can_require_grad(description.dtype)) {
      description.requires_grad = *options.requires_grad;
    }
  }
  return {};
}

}  // namespace tensor

Result<std::vector<TensorDescription>> read_schema(const std::filesystem::path& path,
                                                   const SchemaOptions& options) {
  auto stored = tensor::read_path(path);
  if (!stored) return stored.error().within(printable(path.string()));
  std::vector<TensorDescription> schema;
  for (tensor::StoredTensor& it : *stored) schema.push_back(std::move(it.description));
  if (auto applied = tensor::apply_options(options, schema); !applied) return applied.error();
  return schema;
}

}  // namespace hivekad
