// The store command.

#include <optional>

#include "common/console.hpp"
#include "common/units.hpp"
#include "core/errors.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/owners.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

Result<UnixTime> parse_expiration(std::string_view text) {
  auto time = parse_unix_time(text);
  if (time && *time <= unix_now()) {
    return fail(ErrorCode::invalid_argument,
                "{} seconds since 1970 is in the past (for a span of time, use --ttl)",
                in_quotes(text));
  }
  return time;
}

Map document_of(const StoreResult& result) {
  List refusals;
  for (const Refusal& refusal : result.refusals) {
    refusals.emplace_back(Map{{"peer_id", refusal.peer.to_string()},
                              {"verdict", to_string(refusal.verdict)},
                              {"detail", refusal.detail}});
  }
  return {{"replicas", result.replicas},
          {"expiration", result.expiration},
          {"refusals", std::move(refusals)}};
}

void print_success(const StoreResult& result) {
  print_line(fmt::format("stored on {}, expires in {}", count_of(result.replicas, "replica"),
                         format_seconds(result.expiration - unix_now())));
  for (const Refusal& refusal : result.refusals) {
    print_notice("dhttool", fmt::format("not stored on {}: {}{}{}", refusal.peer.to_string(),
                                        to_string(refusal.verdict),
                                        refusal.detail.empty() ? "" : ": ", refusal.detail));
  }
}

struct StoreRecord {
  KeyArgument key;
  ValueArgument value;
  SubkeyArgument subkey;
  std::optional<Duration> ttl;
  std::optional<UnixTime> expiration;
  std::filesystem::path key_file;
  Swarm swarm;

  Options options() {
    const Options terms = {
        {"--sign", "FILE", "Own the subkey with this RSA key, so that nobody else can change it",
         into(key_file, parse_path)},
        {"--ttl", "DURATION", "How long the record lives (5m)", into(ttl, parse_duration)},
        {"--expires", "UNIX", "When it expires instead, in seconds since 1970",
         into(expiration, parse_expiration)},
    };
    return concat({key.options(), value.options(),
                   subkey.options("Store one item of a dictionary, and leave the others"), terms,
                   swarm.options()});
  }

  Result<> run(Report& report) {
    if (ttl && expiration) {
      return fail(ErrorCode::invalid_argument, "give --ttl or --expires, not both");
    }
    const auto id = key.read();
    if (!id) return id.error();
    const auto content = value.read();
    if (!content) return content.error();
    auto item = subkey.read();
    if (!item) return item.error();
    if (!key_file.empty()) {
      const auto owner = SigningKey::load(key_file);
      if (!owner) return owner.error().within("--sign");
      warn_if_exposed(key_file);
      item = with_tag(*item, owner->owner_tag().as<Bytes>().str());
      swarm.sign_with(*owner);
      report.add({{"subkey", *item}, {"owner", owner->fingerprint()}});
    }

    report.add({{"key_id", id->hex()}});
    auto node = swarm.join();
    if (!node) return node.error();
    const StoreResult result = node->store(*id, *content,
                                           {.ttl = ttl.value_or(kDefaultTtl),
                                            .expiration = expiration,
                                            .subkey = *item,
                                            .timeout = swarm.time_left()});
    report.add(document_of(result));
    if (result.error) return *result.error;
    if (!report.is_json()) print_success(result);
    return {};
  }
};

}  // namespace

Command store_command(Report& report) {
  return command_of<StoreRecord>("store", "Store a value, and say how many replicas took it",
                                 R"x(  dhttool store greeting hello --ttl 1h --peer 127.0.0.1:4001
  dhttool store progress "('step', 120)" --value-as literal --subkey worker-3
  dhttool store progress ready --subkey worker-3 --sign owner.pem
  dhttool store notes - --value-as file < notes.txt
  dhttool store -- flags --verbose)x",
                                 report);
}

}  // namespace hivekad::tools
