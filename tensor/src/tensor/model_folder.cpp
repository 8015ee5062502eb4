#include "tensor/model_folder.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <hivekad/text.hpp>

#include "tensor/json_forms.hpp"
#include "tensor/tensor_file.hpp"
#include "tensor/weight_files.hpp"

namespace hivekad::tensor {
namespace {

namespace fs = std::filesystem;
using Kind = WeightFile::Kind;
using Names = std::vector<std::string>;
using Variant = std::optional<std::string>;

/// Marks a folder that diffusers wrote for a pipeline.
constexpr const char* kPipelineIndex = "model_index.json";

/// The names are relative to the folder that was read.
struct Model {
  std::vector<StoredTensor> tensors;
  Names read;
  /// Files and subfolders with weights that the user might have meant instead.
  Names left_out;
  /// A pipeline's components whose weights are not there.
  Names missing;
};

/// In a notice, an index stands for its shards.
std::vector<WeightFile> without_indexed_shards(std::vector<WeightFile> files) {
  if (std::ranges::count(files, Kind::index, &WeightFile::kind) > 0) {
    std::erase_if(files, [](const WeightFile& file) { return file.kind == Kind::shard; });
  }
  return files;
}

Names subfolders_with_weights(const fs::path& folder, const std::set<std::string>& subfolders) {
  Names names;
  for (const std::string& name : subfolders) {
    const auto listing = list_folder(folder / name);
    if (listing && !listing->weights.empty()) names.push_back(name + "/");
  }
  return names;
}

Result<Model> read_weights(const fs::path& folder, const Listing& listing, const Variant& variant) {
  const auto chosen = choose_weights(listing, variant);
  if (!chosen) return chosen.error();
  auto tensors = read_tensor_file(folder / chosen->name);
  if (!tensors) return tensors.error().within(printable(chosen->name));

  std::set<std::string> used{(folder / chosen->name).string()};
  for (const StoredTensor& tensor : *tensors) used.insert(tensor.file);
  Model model{.tensors = std::move(*tensors), .read = {chosen->name}};
  for (const WeightFile& file : without_indexed_shards(listing.weights)) {
    if (used.contains((folder / file.name).string())) continue;
    if (file.model == chosen->model && file.variant != chosen->variant) {
      // Whoever names a variant knows that there are others.
      if (variant) continue;
    } else if (file.kind == Kind::index) {
      // Some tools write an index even for a model in one file.
      const auto indexed = read_tensor_file(folder / file.name);
      if (indexed && *indexed == model.tensors) continue;
    }
    model.left_out.push_back(file.name);
  }
  return model;
}

Result<Model> read_single_model(const fs::path& folder, const Listing& listing,
                                const Variant& variant) {
  const Names below = subfolders_with_weights(folder, listing.subfolders);
  if (listing.weights.empty() && !below.empty()) {
    return fail(below.size() > 1 ? ErrorCode::refused : ErrorCode::not_found,
                "the folder has safetensors only in {}; name the subfolder that you mean",
                list_text(below));
  }
  auto model = read_weights(folder, listing, variant);
  if (model) model->left_out.insert(model->left_out.end(), below.begin(), below.end());
  return model;
}

void add_component(Model& pipeline, const std::string& name, Model component) {
  for (StoredTensor& tensor : component.tensors) {
    tensor.description.name.insert(0, name + ".");
    pipeline.tensors.push_back(std::move(tensor));
  }
  pipeline.read.push_back(name + "/");
  for (const std::string& file : component.left_out) {
    pipeline.left_out.push_back(fmt::format("{}/{}", name, file));
  }
}

Result<Model> read_components(const fs::path& folder, const std::map<std::string, Listing>& parts,
                              const Variant& variant) {
  Model pipeline;
  const auto has_variant = [&](const auto& part) { return part.second.has_variant(*variant); };
  const bool is_offered = variant && std::ranges::any_of(parts, has_variant);
  for (const auto& part : parts) {
    const auto& [name, listing] = part;
    // As in diffusers, a component that lacks a variant which others have gives its plain weights.
    const bool falls_back = is_offered && !has_variant(part);
    auto component = read_weights(folder / name, listing, falls_back ? Variant("") : variant);
    if (!component) return component.error().within(printable(name));
    add_component(pipeline, name, std::move(*component));
  }
  sort_by_name(pipeline.tensors);
  return pipeline;
}

Result<Model> read_pipeline(const fs::path& folder, const Listing& root, const Variant& variant) {
  auto index = InputFile::open(folder / kPipelineIndex);
  if (!index) return index.error().within(kPipelineIndex);
  const auto components = read_pipeline_components(*index);
  if (!components) return components.error().within(kPipelineIndex);

  std::map<std::string, Listing> parts;
  std::set<std::string> unlisted = root.subfolders;
  Names missing;
  for (const std::string& name : *components) {
    if (unlisted.erase(name) == 0) {
      missing.push_back(name);
      continue;
    }
    auto listing = list_folder(folder / name);
    if (!listing) return listing.error().within(printable(name));
    // Schedulers and tokenizers have neither weights nor a config.json.
    if (!listing->weights.empty() || listing->pickle()) {
      parts.emplace(name, std::move(*listing));
    } else if (listing->other_files.contains("config.json")) {
      missing.push_back(name);
    }
  }
  // A download may have taken only the copy of the pipeline in one file.
  if (parts.empty()) return read_single_model(folder, root, variant);

  auto pipeline = read_components(folder, parts, variant);
  if (!pipeline) return pipeline;
  pipeline->missing = std::move(missing);
  for (const WeightFile& file : without_indexed_shards(root.weights)) {
    pipeline->left_out.push_back(file.name);
  }
  for (std::string& name : subfolders_with_weights(folder, unlisted)) {
    pipeline->left_out.push_back(std::move(name));
  }
  return pipeline;
}

}  // namespace

Result<FoundTensors> read_model_folder(const fs::path& folder, const Variant& variant) {
  const auto listing = list_folder(folder);
  if (!listing) return listing.error();
  auto model = listing->other_files.contains(kPipelineIndex)
                   ? read_pipeline(folder, *listing, variant)
                   : read_single_model(folder, *listing, variant);
  if (!model) return model.error();

  FoundTensors found{.tensors = std::move(model->tensors)};
  if (!model->left_out.empty()) {
    found.notices.push_back(
        fmt::format("read {}, and left out {}; to choose, name a variant or a path",
                    list_text(model->read), list_text(model->left_out)));
  }
  if (!model->missing.empty()) {
    found.notices.push_back(
        fmt::format("the schema lacks {}, which {} lists but the folder has no weights for",
                    list_text(model->missing), kPipelineIndex));
  }
  return found;
}

}  // namespace hivekad::tensor
