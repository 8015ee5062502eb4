// The command fetch.

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/signals.hpp"
#include "common/units.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/model_text.hpp"
#include "dhttool/progress.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

Result<Bytes> parse_digest(std::string_view text) {
  constexpr std::size_t kDigestBytes = 32;
  auto digest = Bytes::from_hex(text);
  if (digest && digest->size() == kDigestBytes) return digest;
  return fail(ErrorCode::invalid_argument, "{} is not {} hex digits, as 'dhttool offers' prints",
              in_quotes(text), 2 * kDigestBytes);
}

Map fetched_document(const FetchedModel& fetched) {
  Map holders;
  for (const auto& [peer, bytes] : fetched.holders) holders.emplace_back(peer.to_string(), bytes);
  Map document = document_of(fetched.model);
  document.emplace_back("holders", std::move(holders));
  document.emplace_back("reused", fetched.reused);
  return document;
}

struct FetchModel {
  std::string model;
  std::filesystem::path output;
  std::filesystem::path expected;
  bool follows = false;
  bool keeps_to_itself = false;
  FetchOptions fetching;
  SchemaArguments schema;
  Swarm swarm;

  Options options() {
    const Options own = {
        model_option(model),
        {.name = "--output",
         .value_name = "PATH",
         .help = "The file or folder to write; it changes only when the new model is whole",
         .set = into(output, parse_path),
         .required = true},
        {"--follow", "", "Stay, serve the model, and take each new version",
         into(follows, parse_bool)},
        {"--version", "N", "Take this version, even if the output has a later one (the highest)",
         into(fetching.version, parse_version)},
        {"--digest", "HEX", "Take exactly this content", into(fetching.digest, parse_digest)},
        {"--expect", "FILE", "Fail at the first tensor that differs from those of this file",
         into(expected, parse_path)},
        {"--max-bytes", "SIZE", "Refuse a larger model (1TiB)",
         into(fetching.max_bytes, parse_size)},
        {"--no-share", "", "Do not listen, and give nothing to other fetchers",
         into(keeps_to_itself, parse_bool)},
        {"--max-holders", "N", "How many holders to pull from at once (16)",
         into(fetching.max_holders, [](std::string_view it) { return parse_count(it, 1, 64); })},
        {"--stall-timeout", "DURATION", "Drop a holder that sends nothing for this long (30s)",
         into(fetching.stall_timeout, parse_duration)},
    };
    Options joining = swarm.listening_options();
    std::ranges::find(joining, "--timeout", &Option::name)->help =
        "How long to try to join, or to find a holder that works (30s)";
    return concat({own, schema.options(), joining});
  }

  Result<> read_expected() {
    if (expected.empty()) {
      if (!schema.any_given()) return {};
      return fail(ErrorCode::invalid_argument,
                  "--device, --requires-grad and --variant need --expect");
    }
    auto tensors = schema.read(expected);
    if (!tensors) return tensors.error().within("--expect");
    if (tensors->empty()) return fail(ErrorCode::invalid_argument, "--expect: it has no tensors");
    fetching.expected = std::move(*tensors);
    return {};
  }

  void report_to(ProgressBar& bar) {
    fetching.progress = [&](std::uint64_t done, std::uint64_t total) { bar.show(done, total); };
    fetching.on_drop = [&](const PeerId& holder, const Error& reason) {
      bar.erase();
      print_notice("dhttool", fmt::format("dropped {}: {}", holder.to_string(), reason.message));
    };
    fetching.on_wait = [&](const std::string& reason) {
      bar.erase();
      print_notice("dhttool", "waiting: " + reason);
    };
  }

  std::string line_for(const FetchedModel& fetched) const {
    const std::string path = printable(output.string());
    if (fetched.holders.empty()) return fmt::format("{} has {}", path, text_of(fetched.model));
    return fmt::format("wrote {} from {}{}: {}", path, count_of(fetched.holders.size(), "holder"),
                       fetched.reused > 0 ? ", reusing " + format_size(fetched.reused) : "",
                       text_of(fetched.model));
  }

  Result<> follow(Node& node, ProgressBar& bar, const Report& report) {
    auto follower = ModelFollower::start(node, model, output, fetching);
    if (!follower) return follower.error();
    std::string last_refusal;
    for (bool has_model = false;;) {
      const auto fetched = follower->next();
      bar.reset();
      if (fetched) {
        has_model = true;
        last_refusal.clear();
        print_line(report.is_json() ? to_json(fetched_document(*fetched)) : line_for(*fetched));
        if (auto flushed = flush_output(); !flushed) return flushed;
        continue;
      }
      const Error& error = fetched.error();
      if (fetching.stop.stop_requested()) return {};
      // One bad version must not end a follower that has a good one to serve.
      if (!has_model || error.code != ErrorCode::refused) return error;
      if (std::exchange(last_refusal, error.message) == error.message) continue;
      print_notice("dhttool", "keeping the present version: " + error.message);
    }
  }

  Result<> run(Report& report) {
    if (auto read = read_expected(); !read) return read;
    // A limit on the size of files is then an error like a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
    Interruption interruption;
    if (keeps_to_itself) swarm.listen_only_if_asked();
    auto node = swarm.join();
    if (!node) return node.error();
    ProgressBar bar("fetching");
    report_to(bar);
    fetching.share = !keeps_to_itself;
    fetching.timeout = swarm.timeout();
    fetching.stop = interruption.catch_signals();
    if (follows) return follow(*node, bar, report);

    const auto fetched = fetch_model(*node, model, output, fetching);
    bar.erase();
    interruption.pass_on();
    if (!fetched) return fetched.error();
    report.add(fetched_document(*fetched));
    if (!report.is_json()) print_line(line_for(*fetched));
    return {};
  }
};

}  // namespace

Command fetch_command(Report& report) {
  return command_of<FetchModel>("fetch", "Get a model from those who offer it, and share it",
                                R"x(  dhttool fetch policy --output policy --follow
  dhttool fetch 79dc2451ea0205de4c161fc6565937bca564e2c7 --output model.safetensors
  dhttool fetch "$(dhttool schema old)" --expect old --version 120 --output new.safetensors)x",
                                report);
}

}  // namespace hivekad::tools
