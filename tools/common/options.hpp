#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/result.hpp>

// How the programs describe their options, whether those come from flags, the environment or a
// file.

namespace hivekad::tools {

/// Checks one value and puts it in its place. Its error need not name the option.
using Setter = std::function<Result<>(const std::string& text)>;

struct Option {
  /// "--data-dir", or "KEY" for a positional argument.
  std::string name;
  /// What the help calls the value, such as "DIR". A flag has none, and is set to "true".
  std::string value_name;
  std::string help;
  Setter set;
  /// Positional arguments always are.
  bool required = false;
  bool repeatable = false;
  /// The variable to read if the option is not given. For a repeatable one, it holds a list.
  std::string environment;
  /// hivemind's name for a repeatable option, after which any number of values may follow.
  std::string list_name;
  /// A config file may not give it an empty list, which would read as "nobody" and mean "anybody".
  bool needs_item = false;
  /// For a subcommand's only positional argument: all that follows its first word belongs to it.
  bool ends_options = false;

  bool is_positional() const { return !name.starts_with('-'); }
  bool is_flag() const { return !is_positional() && value_name.empty(); }
};

using Options = std::vector<Option>;

/// The lists, one after another.
Options concat(const std::vector<Options>& lists);

/// Null if there is none.
const Option* option_named(const Options& options, std::string_view name);

/// Sets `target` to what `parse` makes of the text.
template <class T, class Parse>
Setter into(T& target, Parse parse) {
  return [&target, parse = std::move(parse)](const std::string& text) -> Result<> {
    auto parsed = parse(text);
    if (!parsed) return parsed.error();
    target = std::move(*parsed);
    return {};
  };
}

/// Appends to `target` what `parse` makes of the text.
template <class T, class Parse>
Setter onto(std::vector<T>& target, Parse parse) {
  return [&target, parse = std::move(parse)](const std::string& text) -> Result<> {
    return into(target.emplace_back(), parse)(text);
  };
}

inline Result<std::string> any_text(const std::string& text) {
  return text;
}

/// true, yes, on or 1, and their opposites, in either case.
Result<bool> parse_bool(std::string_view text);
Result<std::size_t> parse_count(std::string_view text, std::size_t least, std::size_t most);
/// Not empty. A leading "~/" is the home folder, since no shell expands it in a file or after "=".
Result<std::filesystem::path> parse_path(std::string_view text);
/// The same for a node's files, which it may create. It refuses what a shell would have replaced,
/// such as $HOME, and curly quotes.
Result<std::filesystem::path> parse_node_path(std::string_view text);

/// Fails if the text starts or ends with a curly quote, as a word processor or a web page has them.
Result<> check_no_curly_quotes(std::string_view text);

/// The index of the text among `names`, in either case.
Result<std::size_t> parse_choice(std::string_view text, const std::vector<std::string_view>& names);

/// The items between commas and white space.
std::vector<std::string> split_list(std::string_view text);

std::string lower_case(std::string_view text);

/// The user's text for an error message: in quotes, escaped, and cut short if it is long.
std::string in_quotes(std::string_view text);

}  // namespace hivekad::tools
