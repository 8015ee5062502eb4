// Config files, durations, sizes and counts.

#include <cmath>

#include "common/config_file.hpp"
#include "common/units.hpp"
#include "fuzz/harness.hpp"

namespace hivekad::fuzz {
namespace {

using namespace tools;

struct Settings {
  std::vector<std::string> peers;
  std::vector<std::string> allowed;
  std::filesystem::path folder;
  Duration timeout{};
  std::uint64_t bytes = 0;
  bool sync = false;

  bool operator==(const Settings&) const = default;
};

Result<Settings> settings_in(std::string_view content) {
  Settings settings;
  const Options options = {{.name = "--peer",
                            .value_name = "ADDR",
                            .set = onto(settings.peers, any_text),
                            .repeatable = true,
                            .list_name = "--initial_peers"},
                           {.name = "--allow",
                            .value_name = "ID",
                            .set = onto(settings.allowed, any_text),
                            .repeatable = true,
                            .needs_item = true},
                           {"--data-dir", "DIR", "", into(settings.folder, parse_path)},
                           {"--timeout", "DURATION", "", into(settings.timeout, parse_duration)},
                           {"--max-bytes", "SIZE", "", into(settings.bytes, parse_size)},
                           {"--sync", "", "", into(settings.sync, parse_bool)}};
  const auto applied = apply_config_file(scratch_file("config", content), options,
                                         [](const Option&) { return false; });
  if (!applied) return applied.error();
  return settings;
}

void read_config(std::string_view input) {
  const auto settings = settings_in(input);
  if (!accepted(settings)) return;
  std::string windows;
  for (const char c : input) windows += c == '\n' ? "\r\n" : std::string(1, c);
  const auto again = settings_in(windows + "\r\n# the end");
  require(again && *again == *settings, "line ends and comments change nothing");
}

void read_quantity(std::string_view input) {
  if (const auto duration = parse_duration(input); accepted(duration)) {
    require(*duration > Duration::zero() && *duration <= std::chrono::years(100),
            "a duration is within its bounds");
    require(!format_seconds(to_seconds(*duration)).empty(), "a duration can be shown");
  }
  if (const auto size = parse_size(input); accepted(size)) {
    const auto again = parse_size(std::to_string(*size));
    require(again && *again == *size, "a size comes back from its digits");
    require(format_size(*size).ends_with('B'), "a size can be shown");
  }
  if (const auto time = parse_unix_time(input); accepted(time)) {
    require(std::isfinite(*time) && *time >= 0, "a time is finite");
  }
  if (const auto count = parse_count(input, 1, 20); accepted(count)) {
    require(*count >= 1 && *count <= 20, "a count is within its bounds");
  }
}

}  // namespace

std::vector<Parser> parsers() {
  return {{read_config,
           {"\xef\xbb\xbf# note\npeer = [::1]:1, a:2\nsync\ndata_dir = \"~/a #b\" ; note\n",
            "initial_peers = [\n 'a',\n \"b\"\n]\r\nallow = x\ntimeout = 1h30m\nmax-bytes=2GB"}},
          {read_quantity, {"12", "1.5h", "1d 2min 200ms", "64KiB", "1e3 MB", "1700000000.25"}}};
}

}  // namespace hivekad::fuzz
