#include "common/options.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::tools {
namespace {

/// Finds $HOME, ${dir}, $(pwd) and a/$dir, but not the "$" in a name such as "cost$" or "a$b".
bool has_shell_variable(std::string_view path) {
  for (auto at = path.find('$'); at != path.npos && at + 1 < path.size();
       at = path.find('$', at + 1)) {
    const auto next = static_cast<unsigned char>(path[at + 1]);
    const bool starts_name = at == 0 || std::isalnum(static_cast<unsigned char>(path[at - 1])) == 0;
    if (next == '{' || next == '(' || next == '_' || std::isupper(next) != 0) return true;
    if (starts_name && std::islower(next) != 0) return true;
  }
  return false;
}

}  // namespace

Options concat(const std::vector<Options>& lists) {
  Options all;
  for (const Options& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

const Option* option_named(const Options& options, std::string_view name) {
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : &*found;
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

Result<std::filesystem::path> parse_node_path(std::string_view text) {
  if (const auto straight = check_no_curly_quotes(text); !straight) return straight.error();
  if (has_shell_variable(text)) {
    return fail(ErrorCode::invalid_argument,
                "{} has a variable, and variables are not expanded here: write the path in full, "
                "or start it with ~/ for the home folder",
                in_quotes(text));
  }
  auto path = parse_path(text);
  if (path && path->native().starts_with('~')) {
    return fail(ErrorCode::invalid_argument,
                "the ~ in {} is not expanded, since only ~/ is, and only if HOME is set: write the "
                "path in full",
                in_quotes(text));
  }
  return path;
}

Result<> check_no_curly_quotes(std::string_view text) {
  for (const std::string_view quote : {"“", "”", "„", "‘", "’", "‚", "«", "»"}) {
    if (!text.starts_with(quote) && !text.ends_with(quote)) continue;
    return fail(ErrorCode::invalid_argument,
                "{} has a curly quote: type straight quotes (\") instead, or none",
                in_quotes(text));
  }
  return {};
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
  // As in HIVEKAD_PEERS=$(cat peers.txt), for a file that was saved on Windows.
  text = without_byte_order_mark(text);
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
