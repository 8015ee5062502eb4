#include "dhttool/model_text.hpp"

#include <limits>

#include <hivekad/errors.hpp>

#include "common/units.hpp"

namespace hivekad::tools {
namespace {

Value text_or_none(const std::string& text) {
  return text.empty() ? Value() : Value(text);
}

}  // namespace

Option model_option(std::string& model) {
  const auto parse = [](const std::string& text) -> Result<std::string> {
    if (auto sound = ModelRef(text).check(); !sound) return sound.error();
    return text;
  };
  return {"MODEL", "", "NAME@FINGERPRINT, NAME, a schema hash or a digest", into(model, parse)};
}

Result<std::size_t> parse_version(std::string_view text) {
  return parse_count(text, 0, std::numeric_limits<std::size_t>::max());
}

Map document_of(const ModelInfo& model) {
  return {{"schema_hash", text_or_none(model.schema_hash.hex())},
          {"version", model.version},
          {"digest", model.digest.hex()},
          {"bytes", model.bytes},
          {"file_bytes", model.file_bytes},
          {"name", text_or_none(model.name)},
          {"owner", text_or_none(model.owner)}};
}

Map document_of(const ModelOffer& offer) {
  Map document = document_of(offer.model);
  document.emplace_back("peer_id", offer.peer.to_string());
  document.emplace_back("addresses", List(offer.addresses.begin(), offer.addresses.end()));
  return document;
}

std::string text_of(const ModelInfo& model) {
  return fmt::format("version {}{}, {}, digest {}", model.version,
                     model.name.empty() ? "" : " of " + reference_to(model),
                     format_size(model.file_bytes), model.digest.hex());
}

std::string reference_to(const ModelInfo& model) {
  if (!model.name.empty()) return model.name + '@' + model.owner;
  return (model.schema_hash.empty() ? model.digest : model.schema_hash).hex();
}

}  // namespace hivekad::tools
