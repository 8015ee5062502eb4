#include "common/command_line.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include <hivekad/errors.hpp>
#include <hivekad/node.hpp>

#include "common/console.hpp"
#include "common/generate/generate.hpp"
#include "common/help.hpp"

namespace hivekad::tools {
namespace {

using Arguments = std::vector<std::string>;

bool looks_like_option(std::string_view argument) {
  return argument.size() > 1 && argument[0] == '-' &&
         std::string_view(".0123456789").find(argument[1]) == argument.npos;
}

bool takes_value(const Command& command, std::string_view name) {
  return name == kGenerate ||
         std::ranges::any_of(command.options,
                             [&](const Option& o) { return o.name == name && !o.is_flag(); }) ||
         std::ranges::any_of(command.subcommands,
                             [&](const Command& sub) { return takes_value(sub, name); });
}

struct GivenOption {
  std::string name;
  std::optional<std::string> value;
};

/// The options with their values, apart from the positional arguments.
struct Sorted {
  std::vector<GivenOption> options;
  Arguments positionals;

  bool has(std::string_view name) const {
    return std::ranges::count(options, name, &GivenOption::name) > 0;
  }
};

/// Spells each list, "--initial_peers A B", as its option repeated: "--peer=A --peer=B".
Arguments unroll_lists(const Options& options, const Arguments& arguments) {
  Arguments unrolled;
  const Option* list = nullptr;
  for (const std::string& argument : arguments) {
    std::string_view values = argument;
    if (looks_like_option(argument)) {
      const std::string name = argument.substr(0, argument.find('='));
      const auto named = std::ranges::find(options, name, &Option::list_name);
      list = named != options.end() ? &*named : nullptr;
      values.remove_prefix(std::min(name.size() + 1, values.size()));
    }
    if (list == nullptr) {
      unrolled.push_back(argument);
      continue;
    }
    for (const std::string& value : split_list(values))
      unrolled.push_back(list->name + "=" + value);
  }
  return unrolled;
}

/// Whether the positional arguments so far have begun one that takes the rest of the line.
bool rest_is_positional(const Command& program, const Arguments& positionals) {
  if (positionals.size() < 2) return false;
  const auto sub = std::ranges::find(program.subcommands, positionals[0], &Command::name);
  return sub != program.subcommands.end() &&
         std::ranges::any_of(sub->options, &Option::ends_options);
}

Sorted sort_arguments(const Command& program, const Arguments& arguments) {
  Sorted sorted;
  bool options_ended = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    if (options_ended || !looks_like_option(argument)) {
      sorted.positionals.push_back(argument);
      options_ended = options_ended || rest_is_positional(program, sorted.positionals);
    } else if (argument == "--") {
      options_ended = true;
    } else if (const auto equals = argument.find('='); equals != argument.npos) {
      sorted.options.push_back({argument.substr(0, equals), argument.substr(equals + 1)});
    } else if (argument.size() > 2 && takes_value(program, argument.substr(0, 2))) {
      sorted.options.push_back({argument.substr(0, 2), argument.substr(2)});  // As in -n4.
    } else if (takes_value(program, argument) && i + 1 < arguments.size()) {
      sorted.options.push_back({argument, arguments[++i]});
    } else {
      sorted.options.push_back({argument});
    }
  }
  return sorted;
}

/// Matches arguments with one command's options, and sets those.
class Parser {
 public:
  Parser(const Command& command, std::string name, Options options)
      : command_(command), name_(std::move(name)), options_(std::move(options)) {}

  /// Whether the command should run, which it should not after --help, --version or --generate.
  Result<bool> parse(const Sorted& sorted, ApplyConfig apply_config) {
    if (sorted.has("-h") || sorted.has("--help")) {
      print(help_of(command_, name_, options_));
      return false;
    }
    if (sorted.has("--version") && find("--version") == nullptr) {
      print_line(fmt::format("{} {}", name_.substr(0, name_.find(' ')), version()));
      return false;
    }
    if (auto matched = match(sorted); !matched) return matched.error();
    if (const Arguments& kind = given_[std::string(kGenerate)]; !kind.empty()) {
      const auto text = generate(command_, kind[0]);
      if (!text) return text.error().within(kGenerate);
      print(*text);
      return false;
    }
    if (auto set = set_options(); !set) return set.error();
    if (auto set = set_from_config(apply_config); !set) return set.error();
    return true;
  }

  Error misuse(std::string_view problem) const {
    return fail(ErrorCode::invalid_argument, "{} (see {} --help)", problem, name_);
  }

 private:
  const Option* find(std::string_view name) const { return option_named(options_, name); }

  Result<> match(const Sorted& sorted) {
    for (const auto& [name, value] : sorted.options) {
      const Option* option = find(name);
      if (option == nullptr) return misuse("unknown option " + in_quotes(name));
      if (!value && !option->is_flag()) return misuse(name + " needs a value");
      given_[name].push_back(value.value_or("true"));
    }
    auto next = sorted.positionals.begin();
    for (const Option& option : options_) {
      Arguments& values = given_[option.name];
      while (option.is_positional() && next != sorted.positionals.end() &&
             (values.empty() || option.repeatable)) {
        values.push_back(*next++);
      }
    }
    if (next != sorted.positionals.end()) return misuse("unexpected argument " + in_quotes(*next));
    for (const Option& option : options_) {
      const std::size_t count = given_[option.name].size();
      if (count == 0 && (option.required || option.is_positional())) {
        return misuse(option.name + " is missing");
      }
      if (count > 1 && !option.repeatable && !option.is_flag()) {
        return misuse(option.name + " is given more than once");
      }
    }
    return {};
  }

  static Arguments from_environment(const Option& option) {
    const char* text =
        option.environment.empty() ? nullptr : std::getenv(option.environment.c_str());
    if (text == nullptr || *text == '\0') return {};
    return option.repeatable ? split_list(text) : Arguments{text};
  }

  Result<> set_options() {
    for (const Option& option : options_) {
      if (!option.set) continue;
      const Arguments& on_line = given_[option.name];
      for (const std::string& value : on_line.empty() ? from_environment(option) : on_line) {
        const auto set = option.set(value);
        if (!set) return set.error().within(on_line.empty() ? option.environment : option.name);
      }
    }
    return {};
  }

  Result<> set_from_config(ApplyConfig apply_config) {
    const Arguments& config = given_["--config"];
    if (config.empty()) return {};
    const auto path = parse_path(config[0]);
    if (!path) return path.error().within("--config");
    return apply_config(*path, options_, [this](const Option& option) {
      return !given_[option.name].empty() || !from_environment(option).empty();
    });
  }

  const Command& command_;
  const std::string name_;
  const Options options_;
  std::map<std::string, Arguments> given_;
};

}  // namespace

Result<> run_command_line(const Command& program, const std::vector<std::string>& arguments) {
  Sorted sorted = sort_arguments(program, unroll_lists(program.options, arguments));
  // The program's own flags hold even on a line that is wrong, since --json shapes the error.
  for (const Option& option : program.options) {
    if (option.is_flag() && sorted.has(option.name)) {
      if (auto set = option.set("true"); !set) return set.error().within(option.name);
    }
  }

  const Command* command = &program;
  std::string name = program.name;
  Options options = concat({program.options, {generate_option()}});
  // Choosing the subcommand here lets any of its options stand before it as well as after.
  if (!program.subcommands.empty() && !sorted.positionals.empty()) {
    const std::string word = sorted.positionals[0];
    const auto found = std::ranges::find(program.subcommands, word, &Command::name);
    if (found == program.subcommands.end()) {
      return fail(ErrorCode::invalid_argument, "unknown command {} (see {} --help)",
                  in_quotes(word), name);
    }
    sorted.positionals.erase(sorted.positionals.begin());
    command = &*found;
    name += " " + word;
    options = concat({command->options, program.options});
  }

  Parser parser(*command, name, std::move(options));
  const auto should_run = parser.parse(sorted, program.apply_config);
  if (!should_run) return should_run.error();
  if (!*should_run) return {};
  if (!command->run) return parser.misuse("a command is missing");
  return command->run();
}

}  // namespace hivekad::tools
