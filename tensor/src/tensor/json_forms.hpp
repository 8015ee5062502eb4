#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <hivekad/schema.hpp>

#include "tensor/input_file.hpp"

namespace hivekad::tensor {

/// A sharded model's index: the file that holds each tensor, by the tensor's name.
using WeightMap = std::map<std::string, std::string>;

using JsonForm = std::variant<std::vector<TensorDescription>, WeightMap>;

bool looks_like_json(std::string_view head);

/// Reads a list of tensors or an index, in UTF-8 or UTF-16.
Result<JsonForm> read_json_form(InputFile& file);

/// The names of the components in a pipeline's model_index.json, without those that are unset.
Result<std::vector<std::string>> read_pipeline_components(InputFile& file);

}  // namespace hivekad::tensor
