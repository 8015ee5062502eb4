#include "common/options.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::tools {

Options concat(const std::vector<Options>& lists) {
  Options all;
  for (const Options& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Result<bool> parse_bool(std::string_view text) {
  const auto index = parse_choice(text, {"false", "true", "no", "yes", "off", "on", "0", "1"});
  if (!index) return fail(ErrorCode::invalid_argument, "{} is not true or false", in_quotes(text));
  return *index % 2 == 1;
}

Result<std::size_t> parse_count(std::string_view text, std::size_t least, std::size_t most) {
  const std::string digits(trim(text));
  const char* const end = digits.data() + digits.size();
  std::size_t count = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, count);
  if (error != std::errc{} || stop != end || count < least || count > most) {
    return fail(ErrorCode::invalid_argument, "{} is not a whole number from {} to {}",
                in_quotes(text), least, most);
  }
  return count;
}

Result<std::filesystem::path> parse_path(std::string_view text) {
  if (text.empty()) return fail(ErrorCode::invalid_argument, "the path is empty");
  const char* const home = std::getenv("HOME");
  if (text.starts_with("~/") && home != nullptr) return home + std::string(text.substr(1));
  return text;
}

Result<std::size_t> parse_choice(std::string_view text,
                                 const std::vector<std::string_view>& names) {
  const auto found = std::ranges::find(names, lower_case(trim(text)));
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  std::string listed;
  for (const std::string_view name : names) {
    listed += listed.empty() ? "" : name == names.back() ? " or " : ", ";
    listed += name;
  }
  return fail(ErrorCode::invalid_argument, "{} is not one of {}", in_quotes(text), listed);
}

std::vector<std::string> split_list(std::string_view text) {
  constexpr std::string_view kSeparators = ", \t\r\n";
  std::vector<std::string> items;
  for (auto start = text.find_first_not_of(kSeparators); start != text.npos;) {
    const auto end = text.find_first_of(kSeparators, start);
    items.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(kSeparators, end);
  }
  return items;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kMaxBytes = 80;
  return "'" + printable(text, kMaxBytes) + "'";
}

}  // namespace hivekad::tools
