// The commands serve and offers.

#include <algorithm>
#include <thread>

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

constexpr Duration kStatusPeriod = std::chrono::milliseconds(100);
constexpr std::size_t kMaxLeftOutShown = 20;

void print_left_out(const std::vector<LeftOut>& all) {
  for (std::size_t i = 0; i < std::min(all.size(), kMaxLeftOutShown); ++i) {
    print_notice("dhttool", fmt::format("left out {}: {}", in_quotes(all[i].path), all[i].reason));
  }
  if (all.size() <= kMaxLeftOutShown) return;
  print_notice("dhttool", fmt::format("left out {} more", all.size() - kMaxLeftOutShown));
}

struct ServeModel {
  std::filesystem::path path;
  std::filesystem::path key_file;
  ServeOptions serving;
  SchemaArguments schema;
  Swarm swarm;

  Options options() {
    const Options own = {
        {"PATH", "", "Any file or folder, or a sharded model's index", into(path, parse_path)},
        {"--name", "NAME", "Publish it under this name, which needs --sign",
         into(serving.name, any_text)},
        {"--sign", "FILE", "The owner's RSA key; fetchers take only what it has signed",
         into(key_file, parse_path)},
        {"--version", "N", "A fetch takes the highest (the name's next, or else 0)",
         into(serving.version, parse_version)},
        {.name = "--include",
         .value_name = "PATTERN",
         .help = "Serve these too, though they are hidden, look like keys or lead out",
         .set = onto(serving.include, any_text),
         .repeatable = true},
        {.name = "--exclude",
         .value_name = "PATTERN",
         .help = "Leave these out, as in '*.bin' or 'onnx/'",
         .set = onto(serving.exclude, any_text),
         .repeatable = true},
        {"--ttl", "DURATION", "How long the offer outlives a crash (30s)",
         into(serving.ttl, parse_duration)},
    };
    return concat({own, schema.options(), swarm.listening_options()});
  }

  Result<> read_key() {
    if (serving.name.empty() != key_file.empty()) {
      return fail(ErrorCode::invalid_argument,
                  "--name and --sign go together; 'openssl genrsa -out owner.pem' makes a key");
    }
    if (key_file.empty()) return {};
    const auto key = SigningKey::load(key_file);
    if (!key) return key.error().within("--sign");
    warn_if_exposed(key_file);
    serving.sign = *key;
    return {};
  }

  Result<ServedModel> start(Node& node) {
    ProgressBar bar("reading");
    serving.schema = schema.given();
    serving.timeout = swarm.timeout();
    serving.progress = [&](std::uint64_t done, std::uint64_t total) { bar.show(done, total); };
    serving.on_offer = [](const Result<>& status) {
      print_notice("dhttool", status ? "the offer is back" : status.error().message);
    };
    return ServedModel::start(node, path, serving);
  }

  /// Says why a model has no schema hash, or which of a folder's weights it is the hash of.
  void explain_schema(const ModelInfo& model) const {
    if (!std::filesystem::is_directory(path)) return;
    const auto tensors = schema.read(path);
    if (!model.schema_hash.empty()) return;
    print_notice("dhttool", "it has no schema hash: " +
                                (tensors ? "its weights are left out, or are not safetensors"
                                         : tensors.error().message));
  }

  Result<> run(Report& report) {
    if (auto read = read_key(); !read) return read;
    Interruption interruption;
    auto node = swarm.join();
    if (!node) return node.error();
    const auto served = start(*node);
    if (!served) return served.error();
    const std::stop_token stop = interruption.catch_signals();

    print_left_out(served->left_out());
    explain_schema(served->info());
    const ModelOffer offer{served->info(), node->peer_id(), node->addresses()};
    print_line(report.is_json() ? to_json(document_of(offer)) : reference_to(offer.model));
    if (auto flushed = flush_output(); !flushed) return flushed;
    if (!report.is_json()) print_notice("dhttool", "serving " + text_of(offer.model));
    while (!stop.stop_requested() && served->status()) std::this_thread::sleep_for(kStatusPeriod);
    return served->status();
  }
};

struct ListOffers {
  std::string model;
  Swarm swarm;

  Options options() { return concat({{model_option(model)}, swarm.options()}); }

  Result<> run(Report& report) {
    auto node = swarm.join();
    if (!node) return node.error();
    const auto offers = list_offers(*node, model, {swarm.time_left()});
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

}  // namespace

Command serve_command(Report& report) {
  return command_of<ServeModel>(
      "serve", "Offer a model's file or folder, until stopped",
      R"(  dhttool serve checkpoints/step-900 --name policy --sign owner.pem
  dhttool serve model.safetensors --version 120
  dhttool serve models/bert --exclude '*.bin' --listen 4002)",
      report);
}

Command offers_command(Report& report) {
  return command_of<ListOffers>("offers", "List who offers which versions of a model",
                                R"x(  dhttool offers policy
  dhttool offers "$(dhttool schema model.safetensors)")x",
                                report);
}

}  // namespace hivekad::tools
