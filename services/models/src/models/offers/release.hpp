#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <hivekad/models.hpp>

namespace hivekad::models {

inline constexpr std::size_t kSchemaHashBytes = 20;

/// What is said of one version of a model. If its owner has signed that, anybody can pass it on.
struct Release {
  ModelInfo model;
  /// Both are empty unless the model has a name.
  std::string public_key;
  std::string signature;

  static Release sign(ModelInfo model, const SigningKey& owner);
  /// Empty if the value is no release, or its signature is wrong.
  static std::optional<Release> parse(const Value& value);
  Value to_value() const;
};

Result<> check_name(std::string_view name);
bool looks_like_hash(std::string_view text);

/// "NAME@FINGERPRINT", or nothing for a model that has no name.
std::string full_name_of(const ModelInfo& model);

}  // namespace hivekad::models
