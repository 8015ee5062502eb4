#include "common/config_file.hpp"

#include <algorithm>
#include <cerrno>
#include <set>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/files.hpp"

namespace hivekad::tools {
namespace {

/// Far above any real config, and stops a wrong path from filling the memory.
constexpr std::size_t kMaxConfigBytes = 1 << 20;

bool is_quote(char c) {
  return c == '"' || c == '\'';
}

/// Also trims the no-break spaces that come with text copied from a web page.
std::string_view trim_blanks(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (text = trim(text);; text = trim(text)) {
    if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(kNoBreakSpace.size());
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(kNoBreakSpace.size());
    } else {
      return text;
    }
  }
}

/// A comment starts at "#" or ";", outside quotes, at the start of a line or after white space.
std::string_view without_comment(std::string_view line) {
  char quote = 0;
  char before = ' ';
  for (std::size_t i = 0; i < line.size(); before = line[i++]) {
    const bool after_space = before == ' ' || before == '\t';
    if (quote != 0) {
      if (line[i] == quote) quote = 0;
    } else if (is_quote(line[i]) &&
               (after_space || before == '=' || before == '[' || before == ',')) {
      quote = line[i];
    } else if ((line[i] == '#' || line[i] == ';') && after_space) {
      return trim_blanks(line.substr(0, i));
    }
  }
  return trim_blanks(line);
}

Result<std::string> unquoted(std::string_view value) {
  if (const auto straight = check_no_curly_quotes(value); !straight) return straight.error();
  if (value.empty() || !is_quote(value[0])) return std::string(value);
  if (value.find(value[0], 1) != value.size() - 1) {
    return fail(ErrorCode::invalid_argument,
                "the quote in {} does not close at the end of the value", printable(value));
  }
  return std::string(value.substr(1, value.size() - 2));
}

/// Whether the value starts a list in brackets, as an IPv6 address such as [::1]:4001 does not.
bool opens_list(std::string_view value) {
  const auto next = value.find_first_of("[]", 1);
  return value.starts_with('[') && (next == value.npos || !value.substr(next).starts_with("]:"));
}

/// One spelling for "data_dir", "Data-Dir" and "--data-dir".
std::string dashed(std::string_view key) {
  std::string name = lower_case(key);
  std::ranges::replace(name, '_', '-');
  return name.starts_with("--") ? name : "--" + name;
}

class ConfigReader {
 public:
  ConfigReader(std::string_view text, const Options& options,
               const std::function<bool(const Option&)>& overridden)
      : rest_(text), options_(options), overridden_(overridden) {}

  Result<> apply() {
    while (!rest_.empty()) {
      const std::string_view line = next_line();
      if (line.empty()) continue;
      if (auto applied = apply_line(line); !applied) return applied;
    }
    return {};
  }

  std::size_t line_number() const { return line_number_; }

 private:
  std::string_view next_line() {
    const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
    ++line_number_;
    // A byte-order mark starts a later line too, if two files were joined with cat.
    return without_comment(without_byte_order_mark(line));
  }

  Result<const Option*> find_option(std::string_view key) const {
    const auto found = std::ranges::find_if(options_, [name = dashed(key)](const Option& option) {
      return name == dashed(option.name) ||
             (!option.list_name.empty() && name == dashed(option.list_name));
    });
    if (found != options_.end() && found->set) return &*found;
    if (key.empty() || key.find_first_of(" \t:[") != key.npos) {
      return fail(ErrorCode::invalid_argument, "expected NAME = VALUE, found {}", in_quotes(key));
    }
    return fail(ErrorCode::invalid_argument, "unknown setting {}", in_quotes(key));
  }

  Result<> apply_line(std::string_view line) {
    if (line.find('\0') != line.npos) {
      return fail(ErrorCode::invalid_argument, "this is not UTF-8 text (was it saved as UTF-16?)");
    }
    const auto equals = line.find('=');
    const std::string_view key = trim_blanks(line.substr(0, equals));
    const auto found = find_option(key);
    if (!found) return found.error();
    const Option& option = **found;
    const std::string_view implied = option.is_flag() ? "true" : "";
    const std::string_view value =
        equals == line.npos ? implied : trim_blanks(line.substr(equals + 1));
    if (value.empty()) return fail(ErrorCode::invalid_argument, "{} has no value", key);
    if (!option.repeatable && !seen_.insert(&option).second) {
      return fail(ErrorCode::invalid_argument, "{} is set more than once", key);
    }
    const auto set = option.repeatable ? set_list(option, value) : set_one(option, value);
    return set ? set : set.error().within(key);
  }

  Result<> set_one(const Option& option, std::string_view value) const {
    const auto text = unquoted(value);
    if (!text) return text.error();
    return overridden_(option) ? Result<>() : option.set(*text);
  }

  /// A list in brackets may go on over the following lines, and one pair of quotes may hold a whole
  /// list.
  Result<> set_list(const Option& option, std::string_view value) {
    bool open = opens_list(value);
    if (open) value.remove_prefix(1);
    const bool is_one_quote = !open && is_quote(value[0]) && unquoted(value);
    if (is_one_quote) value = value.substr(1, value.size() - 2);
    const std::size_t first_line = line_number_;
    for (bool has_item = false;; value = next_line()) {
      if (open && value.ends_with(']')) {
        value.remove_suffix(1);
        open = false;
      }
      for (const std::string& item : split_list(value)) {
        if (auto set = set_one(option, item); !set) return set;
        has_item = true;
      }
      if (!open && option.needs_item && !has_item) {
        return fail(ErrorCode::invalid_argument, "the list must name at least one, or be left out");
      }
      if (!open) return {};
      if (rest_.empty()) {
        line_number_ = first_line;
        return fail(ErrorCode::invalid_argument, "the list is never closed");
      }
    }
  }

  std::string_view rest_;
  const Options& options_;
  const std::function<bool(const Option&)>& overridden_;
  std::size_t line_number_ = 0;
  std::set<const Option*> seen_;
};

}  // namespace

Result<> apply_config_file(const std::filesystem::path& path, const Options& options,
                           const std::function<bool(const Option&)>& overridden) {
  const auto content = read_input(path, kMaxConfigBytes);
  if (!content) return content.error();
  // A failed copy leaves such a file, and a node without its allow list or key lets anybody in.
  if (trim(without_byte_order_mark(*content)).empty()) {
    print_notice(program_invocation_short_name,
                 fmt::format("warning: the config file {} is empty, so it sets nothing",
                             printable(path.string())));
  }

  ConfigReader reader(*content, options, overridden);
  const auto applied = reader.apply();
  if (applied) return {};
  return applied.error().within(
      fmt::format("{}:{}", printable(path.string()), reader.line_number()));
}

}  // namespace hivekad::tools
