#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <hivekad/result.hpp>

// What the names in one folder say about its models. No file is opened here.

namespace hivekad::tensor {

/// A safetensors file or index, named as transformers, diffusers and peft name them.
struct WeightFile {
  enum class Kind { whole, index, shard };

  std::string name;
  Kind kind = Kind::whole;
  /// The name without variant, shard number and extension, such as "diffusion_pytorch_model".
  std::string model;
  /// Such as "fp16". Empty for the plain weights.
  std::string variant;
};

/// A folder's entries in the order of their names, without the hidden ones.
struct Listing {
  std::vector<WeightFile> weights;
  std::set<std::string> other_files;
  std::set<std::string> subfolders;

  bool has_variant(const std::string& variant) const;
  /// A file that is named as PyTorch's checkpoints are.
  std::optional<std::string> pickle() const;
};

Result<Listing> list_folder(const std::filesystem::path& folder);

/// The file or index that stands for the folder's model. With no `variant`, that is the plain
/// weights or else the only variant. Fails with `not_found` if the folder has no safetensors, and
/// with `refused` if it has several models or variants of which none comes first.
Result<WeightFile> choose_weights(const Listing& listing,
                                  const std::optional<std::string>& variant);

/// Such as "a, b and c", for a message. A long list is cut short.
std::string list_text(const std::vector<std::string>& names);

}  // namespace hivekad::tensor
