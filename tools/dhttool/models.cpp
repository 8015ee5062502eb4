// The commands for models: serve, offers and fetch.

#include <algorithm>
#include <limits>

#include <hivekad/errors.hpp>
#include <hivekad/models.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "common/console.hpp"
#include "common/signals.hpp"
#include "common/units.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/progress.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

constexpr Duration kStatusPeriod = std::chrono::milliseconds(100);

Result<Bytes> parse_hash(std::string_view text, std::size_t size, std::string_view printer) {
  auto hash = Bytes::from_hex(text);
  if (hash && hash->size() == size) return hash;
  return fail(ErrorCode::invalid_argument, "{} is not {} hex digits, as 'dhttool {}' prints",
              in_quotes(text), 2 * size, printer);
}

Option hash_option(Bytes& hash) {
  return {"HASH", "", "The model's schema hash",
          into(hash, [](std::string_view text) { return parse_hash(text, 20, "schema"); })};
}

Result<std::size_t> parse_version(std::string_view text) {
  return parse_count(text, 0, std::numeric_limits<std::size_t>::max());
}

Map document_of(const ModelInfo& model) {
  return {{"schema_hash", model.schema_hash.hex()},
          {"version", model.version},
          {"digest", model.digest.hex()},
          {"bytes", model.bytes}};
}

Map document_of(const ModelOffer& offer) {
  Map document = document_of(offer.model);
  document.emplace_back("peer_id", offer.peer.to_string());
  document.emplace_back("addresses", List(offer.addresses.begin(), offer.addresses.end()));
  return document;
}

std::string text_of(const ModelInfo& model) {
  return fmt::format("version {}, {}, digest {}", model.version, format_size(model.bytes),
                     model.digest.hex());
}

struct ServeModel {
  std::filesystem::path file;
  ServeOptions serving;
  SchemaArguments schema;
  Swarm swarm;

  Options options() {
    const Options own = {
        {"FILE", "", "Safetensors, or a model's index or folder", into(file, parse_path)},
        {"--version", "N", "The version of these weights; a fetch takes the highest (0)",
         into(serving.version, parse_version)},
        {"--ttl", "DURATION", "How long the offer outlives a crash (30s)",
         into(serving.ttl, parse_duration)},
    };
    return concat({own, schema.options(), swarm.listening_options()});
  }

  Result<ServedModel> start(Node& node) {
    ProgressBar bar("reading");
    serving.schema = schema.given();
    serving.timeout = swarm.timeout();
    serving.progress = [&](std::uint64_t done, std::uint64_t total) { bar.show(done, total); };
    return ServedModel::start(node, file, serving);
  }

  Result<> run(Report& report) {
    if (const auto readable = schema.hash({file}); !readable) return readable.error();
    Interruption interruption;
    auto node = swarm.join();
    if (!node) return node.error();
    const auto served = start(*node);
    if (!served) return served.error();
    const std::stop_token stop = interruption.catch_signals();

    const ModelOffer offer{served->info(), node->peer_id(), node->addresses()};
    print_line(report.is_json() ? to_json(document_of(offer)) : offer.model.schema_hash.hex());
    if (auto flushed = flush_output(); !flushed) return flushed;
    if (!report.is_json()) print_notice("dhttool", "serving " + text_of(offer.model));
    while (!stop.stop_requested() && served->status()) std::this_thread::sleep_for(kStatusPeriod);
    return served->status();
  }
};

struct ListOffers {
  Bytes hash;
  Swarm swarm;

  Options options() { return concat({{hash_option(hash)}, swarm.options()}); }

  Result<> run(Report& report) {
    auto node = swarm.join();
    if (!node) return node.error();
    const auto offers = list_offers(*node, hash, {swarm.time_left()});
    if (!offers) return offers.error();
    List documents;
    for (const ModelOffer& offer : *offers) {
      documents.emplace_back(document_of(offer));
      if (!report.is_json()) print_line(offer.peer.to_string() + "  " + text_of(offer.model));
    }
    report.add({{"offers", std::move(documents)}});
    return {};
  }
};

struct FetchModel {
  Bytes hash;
  std::filesystem::path output;
  std::filesystem::path expected;
  FetchOptions fetching;
  SchemaArguments schema;
  Swarm swarm;

  Options options() {
    const Options own = {
        hash_option(hash),
        {.name = "--output",
         .value_name = "FILE",
         .help = "The safetensors file to write; it appears only when whole",
         .set = into(output, parse_path),
         .required = true},
        {"--version", "N", "Take this version (the highest)",
         into(fetching.version, parse_version)},
        {"--digest", "HEX", "Take exactly these weights (those with the most holders)",
         into(fetching.digest, [](std::string_view it) { return parse_hash(it, 32, "offers"); })},
        {"--expect", "FILE", "Fail at the first tensor that differs from those of this file",
         into(expected, parse_path)},
        {"--max-holders", "N", "How many holders to pull from at once (4)",
         into(fetching.max_holders, [](std::string_view it) { return parse_count(it, 1, 64); })},
        {"--stall-timeout", "DURATION", "Drop a holder that takes longer over 1MiB (30s)",
         into(fetching.stall_timeout, parse_duration)},
    };
    Options joining = swarm.options();
    std::ranges::find(joining, "--timeout", &Option::name)->help =
        "How long to try to join, or to find a holder that works (30s)";
    return concat({own, schema.options(), joining});
  }

  Result<> read_expected() {
    if (expected.empty()) {
      if (!schema.any_given()) return {};
      return fail(ErrorCode::invalid_argument, "--device and --requires-grad need --expect");
    }
    auto tensors = read_schema(expected, schema.given());
    if (!tensors) return tensors.error().within("--expect");
    if (tensors->empty()) return fail(ErrorCode::invalid_argument, "--expect: it has no tensors");
    fetching.expected = std::move(*tensors);
    return {};
  }

  Result<FetchedModel> fetch(Node& node) {
    ProgressBar bar("fetching");
    fetching.timeout = swarm.timeout();
    fetching.progress = [&](std::uint64_t done, std::uint64_t total) { bar.show(done, total); };
    fetching.on_drop = [&](const PeerId& holder, const Error& reason) {
      bar.erase();
      print_notice("dhttool", fmt::format("dropped {}: {}", holder.to_string(), reason.message));
    };
    return fetch_model(node, hash, output, fetching);
  }

  Result<> run(Report& report) {
    if (auto read = read_expected(); !read) return read;
    // A limit on the size of files is then an error like a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
    Interruption interruption;
    auto node = swarm.join();
    if (!node) return node.error();
    fetching.stop = interruption.catch_signals();
    const auto fetched = fetch(*node);
    interruption.pass_on();
    if (!fetched) return fetched.error();

    Map holders;
    for (const auto& [peer, bytes] : fetched->holders)
      holders.emplace_back(peer.to_string(), bytes);
    report.add(document_of(fetched->model));
    report.add({{"holders", std::move(holders)}});
    if (report.is_json()) return {};
    print_line(fmt::format("wrote {} from {}: {}", printable(output.string()),
                           count_of(fetched->holders.size(), "holder"), text_of(fetched->model)));
    return {};
  }
};

}  // namespace

Command serve_command(Report& report) {
  return command_of<ServeModel>("serve", "Offer a model under its schema hash, until stopped",
                                R"(  dhttool serve model.safetensors --version 120
  dhttool serve models/bert --listen 4002 --announce /dns4/host.example.org/tcp/4002)",
                                report);
}

Command offers_command(Report& report) {
  return command_of<ListOffers>("offers", "List who offers which weights for a schema hash",
                                R"x(  dhttool offers "$(dhttool schema model.safetensors)")x",
                                report);
}

Command fetch_command(Report& report) {
  return command_of<FetchModel>(
      "fetch", "Get a model from those who offer it",
      R"x(  dhttool fetch 79dc2451ea0205de4c161fc6565937bca564e2c7 --output model.safetensors
  dhttool fetch "$(dhttool schema old)" --expect old --version 120 --output new.safetensors)x",
      report);
}

}  // namespace hivekad::tools
