#include "common/owners.hpp"

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

Value with_tag(const Value& subkey, const std::string& tag) {
  if (!owner_tag_in(subkey).empty()) return subkey;
  if (subkey.is_none()) return Bytes(tag);
  if (const auto* text = subkey.get_if<std::string>()) return Bytes(*text + tag);
  if (const auto* bytes = subkey.get_if<Bytes>()) return Bytes(bytes->str() + tag);
  return Tuple{subkey, Bytes(tag)};
}

std::string label_of(const Item& item, std::size_t max_bytes) {
  std::string literal = item.subkey.to_literal();
  if (item.owner.empty()) return printable(literal, max_bytes);
  const std::string tag = owner_tag_in(item.subkey);
  if (const auto at = literal.find(tag); at != literal.npos) literal.erase(at, tag.size());
  // No subkey's literal ends in a bracket, so none can pass for one that has an owner.
  return fmt::format("{}[{}]", literal == "b''" ? "" : printable(literal, max_bytes) + " ",
                     item.owner);
}

Result<std::string> parse_fingerprint(std::string_view text) {
  constexpr std::string_view kPrefix = "SHA256:";
  constexpr std::size_t kDigits = 43;
  std::string_view digits = trim(text);
  if (digits.starts_with('[') && digits.ends_with(']'))
    digits = digits.substr(1, digits.size() - 2);
  if (digits.starts_with(kPrefix)) digits.remove_prefix(kPrefix.size());
  if (digits.size() == kDigits) return std::string(kPrefix).append(digits);
  return fail(ErrorCode::invalid_argument, "{} is not a fingerprint: {} and {} characters",
              in_quotes(text), kPrefix, kDigits);
}

}  // namespace hivekad::tools
