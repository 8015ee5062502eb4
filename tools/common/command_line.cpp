#include "common/command_line.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <hivekad/node.hpp>

#include "common/config_file.hpp"
#include "common/console.hpp"
#include "common/generate/generate.hpp"
#include "core/errors.hpp"

namespace hivekad::tools {
namespace {

using Arguments = std::vector<std::string>;

// CLI11 gives meanings of its own to "[a,b]", "{}", "++", "-.5" and "--name=". So it sees every
// value behind this mark, which no real argument can hold.
constexpr char kMark = '\0';

std::string unmarked(const std::string& argument) {
  return argument.starts_with(kMark) ? argument.substr(1) : argument;
}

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

/// The options with their values, apart from the positional arguments. All values are marked.
struct Sorted {
  Arguments options;
  Arguments positionals;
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
  const auto sub = std::ranges::find(program.subcommands, unmarked(positionals[0]), &Command::name);
  return sub != program.subcommands.end() &&
         std::ranges::any_of(sub->options, &Option::ends_options);
}

Sorted sort_arguments(const Command& program, const Arguments& arguments) {
  Sorted sorted;
  bool options_ended = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const std::string name = argument.substr(0, argument.find('='));
    if (options_ended || !looks_like_option(argument)) {
      sorted.positionals.push_back(kMark + argument);
      options_ended = options_ended || rest_is_positional(program, sorted.positionals);
    } else if (argument == "--") {
      options_ended = true;
    } else if (!takes_value(program, name)) {
      sorted.options.push_back(argument);
    } else if (name != argument) {
      sorted.options.push_back(name);
      sorted.options.push_back(kMark + argument.substr(name.size() + 1));
    } else {
      sorted.options.push_back(name);
      if (++i < arguments.size()) sorted.options.push_back(kMark + arguments[i]);
    }
  }
  return sorted;
}

/// Shows positional arguments as required, which we check ourselves to say so in our own words.
struct HelpFormatter : CLI::Formatter {
  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_name() + (option->get_allow_extra_args() ? "..." : "");
  }
};

/// One command's options, as CLI11 matches them and writes their help.
class Parser {
 public:
  Parser(const Command& command, const std::string& name, Options options)
      : command_(command), app_(command.summary, name), options_(std::move(options)) {
    app_.allow_extras();
    app_.footer("Examples:\n" + command.examples);
    app_.set_help_flag("-h,--help", "Print this help");
    if (std::ranges::count(options_, "--version", &Option::name) == 0) {
      app_.set_version_flag("--version", "", "Print the release");
    }
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.get_formatter()->column_width(kHelpColumn);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    for (const Command& sub : command.subcommands) {
      app_.add_subcommand(sub.name, sub.summary)->group("Commands");
    }
    for (const Option& option : options_) declare(option);
  }

  /// Whether the command should run, which it should not after --help, --version or --generate.
  Result<bool> parse(const Sorted& sorted) {
    // CLI11 takes its arguments last first.
    Arguments reversed(sorted.options.rbegin(), sorted.options.rend());
    reversed.insert(reversed.end(), sorted.positionals.rbegin(), sorted.positionals.rend());
    try {
      app_.parse(reversed);
    } catch (const CLI::CallForHelp&) {
      print(app_.help());
      return false;
    } catch (const CLI::CallForVersion&) {
      const std::string& name = app_.get_name();
      print_line(fmt::format("{} {}", name.substr(0, name.find(' ')), version()));
      return false;
    } catch (const CLI::ArgumentMismatch&) {
      return misuse(sorted.options.back() + " needs a value");
    } catch (const CLI::ParseError& error) {
      return misuse(error.what());
    }
    if (auto usage = check_usage(); !usage) return usage.error();
    if (const auto kind = value_of(kGenerate)) {
      const auto text = generate(command_, *kind);
      if (!text) return text.error().within(kGenerate);
      print(*text);
      return false;
    }
    if (auto set = set_options(); !set) return set.error();
    if (auto set = set_from_config(); !set) return set.error();
    return true;
  }

  Error misuse(std::string_view problem) const {
    return fail(ErrorCode::invalid_argument, "{} (see {} --help)", problem, app_.get_name());
  }

 private:
  static constexpr std::size_t kHelpColumn = 28;

  void declare(const Option& option) {
    CLI::Option* declared =
        option.is_flag() ? app_.add_flag(option.name) : app_.add_option(option.name);
    declared->description(option.help +
                          (option.list_name.empty() ? "" : "; also " + option.list_name));
    if (option.is_flag()) return;
    if (option.is_positional()) {
      if (option.repeatable) declared->expected(1, -1)->allow_extra_args();
      declared->option_text(option.repeatable ? "..." : " ");
    } else {
      declared->take_all()->option_text(option.value_name + (option.repeatable ? " ..." : ""));
    }
  }

  const Arguments& given(const Option& option) const {
    return app_.get_option(option.name)->results();
  }

  /// For an option that has no setter, and that not every command has.
  std::optional<std::string> value_of(const std::string& name) const {
    const CLI::Option* option = app_.get_option_no_throw(name);
    if (option == nullptr || option->results().empty()) return std::nullopt;
    return unmarked(option->results()[0]);
  }

  Result<> check_usage() const {
    const Arguments extras = app_.remaining();
    if (const auto unknown = std::ranges::find_if(extras, looks_like_option);
        unknown != extras.end()) {
      return misuse("unknown option " + in_quotes(*unknown));
    }
    if (!extras.empty()) return misuse("unexpected argument " + in_quotes(unmarked(extras[0])));
    for (const Option& option : options_) {
      const std::size_t count = given(option).size();
      if (count == 0 && (option.required || option.is_positional())) {
        return misuse(option.name + " is missing");
      }
      if (count > 1 && !option.repeatable && !option.is_flag()) {
        return misuse(option.name + " is given more than once");
      }
    }
    return {};
  }

  Arguments from_environment(const Option& option) const {
    const char* text =
        option.environment.empty() ? nullptr : std::getenv(option.environment.c_str());
    if (text == nullptr || *text == '\0') return {};
    return option.repeatable ? split_list(text) : Arguments{text};
  }

  Result<> set_options() const {
    for (const Option& option : options_) {
      if (!option.set) continue;
      const bool on_line = !given(option).empty();
      for (const std::string& value : on_line ? given(option) : from_environment(option)) {
        const auto set = option.set(unmarked(value));
        if (!set) return set.error().within(on_line ? option.name : option.environment);
      }
    }
    return {};
  }

  Result<> set_from_config() const {
    const auto config = value_of("--config");
    if (!config) return {};
    const auto path = parse_path(*config);
    if (!path) return path.error().within("--config");
    return apply_config_file(*path, options_, [this](const Option& option) {
      return !given(option).empty() || !from_environment(option).empty();
    });
  }

  const Command& command_;
  CLI::App app_;
  Options options_;
};

}  // namespace

Result<> run_command_line(const Command& program, const std::vector<std::string>& arguments) {
  Sorted sorted = sort_arguments(program, unroll_lists(program.options, arguments));
  // The program's own flags hold even on a line that is wrong, since --json shapes the error.
  for (const Option& option : program.options) {
    if (option.is_flag() && std::ranges::count(sorted.options, option.name) > 0) {
      if (auto set = option.set("true"); !set) return set.error().within(option.name);
    }
  }

  const Command* command = &program;
  std::string name = program.name;
  Options options = concat({program.options, {generate_option()}});
  // Choosing the subcommand here lets any of its options stand before it as well as after.
  if (!program.subcommands.empty() && !sorted.positionals.empty()) {
    const std::string word = unmarked(sorted.positionals[0]);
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
  const auto should_run = parser.parse(sorted);
  if (!should_run) return should_run.error();
  if (!*should_run) return {};
  if (!command->run) return parser.misuse("a command is missing");
  return command->run();
}

}  // namespace hivekad::tools
