#include "tensor/weight_files.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <system_error>

#include <hivekad/text.hpp>

#include "tensor/input_file.hpp"

namespace hivekad::tensor {
namespace {

namespace fs = std::filesystem;
using Kind = WeightFile::Kind;

constexpr std::string_view kExtension = ".safetensors";
/// The names that transformers, diffusers and peft load from a folder.
constexpr auto kStandardModels =
    std::to_array<std::string_view>({"model", "diffusion_pytorch_model", "adapter_model"});
/// A folder may hold thousands of checkpoints, and a message has to stay readable.
constexpr std::size_t kMaxNamesInMessage = 8;

bool is_standard(std::string_view model) {
  return std::ranges::count(kStandardModels, model) > 0;
}

/// Erases "-00001-of-00002", and says whether it was there.
bool erase_shard_number(std::string& name) {
  constexpr std::string_view kPattern = "-#####-of-#####";
  const auto found = std::ranges::search(name, kPattern, [](char letter, char wanted) {
    return wanted == '#' ? letter >= '0' && letter <= '9' : letter == wanted;
  });
  if (found.empty()) return false;
  name.erase(found.begin(), found.end());
  return true;
}

/// Knows these spellings of a variant, of which the last two are those of older diffusers:
///   model.fp16.safetensors
///   model.fp16-00001-of-00002.safetensors   model.safetensors.index.fp16.json
///   model-00001-of-00002.fp16.safetensors   model.safetensors.fp16.index.json
std::optional<WeightFile> parse_name(const std::string& name) {
  const std::size_t extension_at = name.rfind(kExtension);
  if (extension_at == name.npos) return std::nullopt;
  WeightFile file{.name = name, .model = name.substr(0, extension_at)};
  std::string rest = name.substr(extension_at + kExtension.size());
  if (!rest.empty()) {
    if (!rest.ends_with(".json") || rest.find(".index.") == rest.npos) return std::nullopt;
    file.kind = Kind::index;
    rest.erase(rest.find(".index."), std::string_view(".index").size());
    rest.erase(rest.rfind(".json"));
    if (!rest.empty()) file.variant = rest.substr(1);
  } else if (erase_shard_number(file.model)) {
    file.kind = Kind::shard;
  }
  // In any other name a dot need not start a variant, as in "base_1.0.safetensors".
  const std::size_t dot = file.model.find('.');
  if (dot != name.npos && file.variant.empty() && is_standard(file.model.substr(0, dot))) {
    file.variant = file.model.substr(dot + 1);
    file.model.erase(dot);
  }
  return file;
}

/// Lower comes first. from_pretrained() looks only for standard names, and the files beside an
/// index are most likely its shards, whatever they are called.
int rank_of_model(const WeightFile& file) {
  if (file.kind != Kind::shard && is_standard(file.model)) return 0;
  return file.kind == Kind::index ? 1 : 2;
}

/// Lower comes first, among the files of one model and variant. If a folder was saved both whole
/// and in shards, transformers loads the whole file and diffusers loads the index.
int rank_of_file(const WeightFile& file) {
  if (file.kind == Kind::shard) return 4;
  if (file.kind == Kind::whole) return file.model == "model" ? 0 : 3;
  const bool is_old_spelling = !file.variant.empty() && file.name.ends_with(".index.json");
  return is_old_spelling ? 2 : 1;
}

/// A model's files, by variant.
using Variants = std::map<std::string, WeightFile>;

Result<Variants> choose_model(const std::vector<WeightFile>& files) {
  const int best = rank_of_model(std::ranges::min(files, {}, rank_of_model));
  std::map<std::string, Variants> models;
  for (const WeightFile& file : files) {
    if (rank_of_model(file) != best) continue;
    WeightFile& kept = models[file.model].try_emplace(file.variant, file).first->second;
    if (rank_of_file(file) < rank_of_file(kept)) kept = file;
  }
  if (models.size() == 1) return models.begin()->second;

  std::vector<std::string> choices;
  for (const auto& [model, variants] : models) {
    for (const auto& [variant, file] : variants) choices.push_back(file.name);
  }
  return fail(ErrorCode::refused, "the folder has several models: {}; name the file that you mean",
              list_text(choices));
}

Result<WeightFile> choose_variant(const Variants& variants,
                                  const std::optional<std::string>& wanted) {
  if (const auto it = variants.find(wanted.value_or("")); it != variants.end()) return it->second;
  if (!wanted && variants.size() == 1) return variants.begin()->second;

  std::vector<std::string> choices;
  for (const auto& [variant, file] : variants) {
    choices.push_back(variant.empty() ? "plain weights" : "the variant " + variant);
  }
  if (!wanted) {
    return fail(ErrorCode::refused, "the folder has {}, and no plain weights; name a variant",
                list_text(choices));
  }
  if (wanted->empty()) return bad_input("there are no plain weights, only {}", list_text(choices));
  return bad_input("there is no variant '{}', only {}", printable(*wanted, 40), list_text(choices));
}

}  // namespace

bool Listing::has_variant(const std::string& variant) const {
  return std::ranges::count(weights, variant, &WeightFile::variant) > 0;
}

std::optional<std::string> Listing::pickle() const {
  for (const std::string& name : other_files) {
    // Other files end in .bin too, such as training_args.bin.
    const bool is_bin = name.ends_with(".bin") && name.find("model") != name.npos;
    if (is_bin || name.ends_with(".pt") || name.ends_with(".pth")) return name;
  }
  return std::nullopt;
}

Result<Listing> list_folder(const fs::path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    // macOS leaves a hidden twin beside each file that it copies to a foreign disk.
    if (name[0] == '.') continue;
    // A broken link counts as a file, so that the attempt to read it says what is wrong.
    if (std::error_code broken; entry->is_directory(broken)) {
      listing.subfolders.insert(std::move(name));
    } else if (auto file = parse_name(name)) {
      listing.weights.push_back(std::move(*file));
    } else {
      listing.other_files.insert(std::move(name));
    }
  }
  if (error) return bad_input("cannot list the folder: {}", error.message());
  std::ranges::sort(listing.weights, {}, &WeightFile::name);
  return listing;
}

Result<WeightFile> choose_weights(const Listing& listing,
                                  const std::optional<std::string>& variant) {
  if (listing.weights.empty()) {
    const auto pickle = listing.pickle();
    if (!pickle) return fail(ErrorCode::not_found, "the folder has no safetensors file or index");
    return fail(ErrorCode::not_found,
                "the folder has no safetensors file or index; convert pickles such as {}",
                printable(*pickle));
  }
  const auto variants = choose_model(listing.weights);
  if (!variants) return variants.error();
  auto file = choose_variant(*variants, variant);
  if (file && file->kind == Kind::shard) {
    return bad_input("the folder has shards such as {}, but no index", printable(file->name));
  }
  return file;
}

std::string list_text(const std::vector<std::string>& names) {
  std::string text;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i == kMaxNamesInMessage) return fmt::format("{} and {} more", text, names.size() - i);
    if (i > 0) text += i + 1 == names.size() ? " and " : ", ";
    text += printable(names[i], 200);
  }
  return text;
}

}  // namespace hivekad::tensor
