#pragma once

#include <string>

#include <hivekad/models.hpp>

#include "common/options.hpp"

// What the commands for models share.

namespace hivekad::tools {

/// The positional argument that says which model is meant.
Option model_option(std::string& model);
Result<std::size_t> parse_version(std::string_view text);

Map document_of(const ModelInfo& model);
Map document_of(const ModelOffer& offer);
std::string text_of(const ModelInfo& model);
/// The best way for a fetch to ask for it.
std::string reference_to(const ModelInfo& model);

}  // namespace hivekad::tools
