// The store and remove commands.

#include <optional>

#include <hivekad/errors.hpp>

#include "common/console.hpp"
#include "common/owners.hpp"
#include "common/units.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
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

List refusals_of(const StoreResult& result) {
  List refusals;
  for (const Refusal& refusal : result.refusals) {
    refusals.emplace_back(Map{{"peer_id", refusal.peer.to_string()},
                              {"verdict", to_string(refusal.verdict)},
                              {"detail", refusal.detail}});
  }
  return refusals;
}

void print_refusals(const StoreResult& result, std::string_view what) {
  for (const Refusal& refusal : result.refusals) {
    print_notice("dhttool", fmt::format("not {} on {}: {}{}{}", what, refusal.peer.to_string(),
                                        to_string(refusal.verdict),
                                        refusal.detail.empty() ? "" : ": ", refusal.detail));
  }
}

/// Makes the swarm's node sign with the key in that file, and gives the subkey with its tag.
Result<Value> sign_with(const std::filesystem::path& key_file, const Value& subkey, Swarm& swarm,
                        Report& report) {
  const auto owner = SigningKey::load(key_file);
  if (!owner) return owner.error().within("--sign");
  warn_if_exposed(key_file);
  swarm.sign_with(*owner);
  Value tagged = with_tag(subkey, owner->owner_tag().as<Bytes>().str());
  report.add({{"subkey", tagged}, {"owner", owner->fingerprint()}});
  return tagged;
}

struct StoreRecord {
  KeyArgument key;
  ValueArgument value;
  SubkeyArgument subkey;
  std::optional<Duration> ttl;
  std::optional<UnixTime> expiration;
  bool replace = false;
  std::filesystem::path key_file;
  Swarm swarm;

  Options options() {
    const Options terms = {
        {"--sign", "FILE", "Own the subkey with this RSA key, so that nobody else can change it",
         into(key_file, parse_path)},
        {"--ttl", "DURATION", "How long the record lives (5m)", into(ttl, parse_duration)},
        {"--expires", "UNIX", "When it expires instead, in seconds since 1970",
         into(expiration, parse_expiration)},
        {"--replace", "", "Win over what is there, however long that lives",
         into(replace, parse_bool)},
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
    if (item && !key_file.empty()) item = sign_with(key_file, *item, swarm, report);
    if (!item) return item.error();

    report.add({{"key_id", id->hex()}});
    auto node = swarm.join();
    if (!node) return node.error();
    const StoreResult result = node->store(*id, *content,
                                           {.ttl = ttl.value_or(kDefaultTtl),
                                            .expiration = expiration,
                                            .subkey = *item,
                                            .timeout = swarm.time_left(),
                                            .replace = replace});
    report.add({{"replicas", result.replicas},
                {"expiration", result.expiration},
                {"refusals", refusals_of(result)}});
    if (result.error) return *result.error;
    if (!result.warning.empty()) print_notice("dhttool", "warning: " + result.warning);
    if (report.is_json()) return {};
    print_line(fmt::format("stored on {}, expires in {}", count_of(result.replicas, "replica"),
                           format_seconds(result.expiration - unix_now())));
    print_refusals(result, "stored");
    return {};
  }
};

struct RemoveRecord {
  KeyArgument key;
  SubkeyArgument subkey;
  std::filesystem::path key_file;
  Swarm swarm;

  Options options() {
    const Option sign = {"--sign", "FILE", "Remove the item that was stored with this RSA key",
                         into(key_file, parse_path)};
    return concat({key.options(),
                   subkey.options("Remove only this item of a dictionary"),
                   {sign},
                   swarm.options()});
  }

  Result<> run(Report& report) {
    const auto id = key.read();
    if (!id) return id.error();
    auto item = subkey.read();
    if (item && !key_file.empty()) item = sign_with(key_file, *item, swarm, report);
    if (!item) return item.error();

    report.add({{"key_id", id->hex()}});
    auto node = swarm.join();
    if (!node) return node.error();
    const StoreResult result = node->remove(*id, {*item, swarm.time_left()});
    report.add({{"replicas", result.replicas}, {"refusals", refusals_of(result)}});
    if (!result && result.error->code == ErrorCode::not_found && !item->is_none() &&
        key_file.empty()) {
      return fail(ErrorCode::not_found, "there is no such subkey (for a signed one, give --sign)");
    }
    if (result.error) return *result.error;
    if (report.is_json()) return {};
    print_line(fmt::format("removed on {}", count_of(result.replicas, "replica")));
    print_refusals(result, "removed");
    return {};
  }
};

}  // namespace

Command store_command(Report& report) {
  return command_of<StoreRecord>("store", "Store a value, and say how many replicas took it",
                                 R"x(  dhttool store greeting hello --ttl 1h --peer 127.0.0.1:4001
  dhttool store progress "('step', 120)" --value-as literal --subkey worker-3
  dhttool store progress ready --subkey worker-3 --sign owner.pem
  dhttool store greeting hi --ttl 5m --replace
  dhttool store notes - --value-as file < notes.txt
  dhttool store -- flags --verbose)x",
                                 report);
}

Command remove_command(Report& report) {
  return command_of<RemoveRecord>("remove", "Remove a value, a dictionary or one of its items",
                                  R"(  dhttool remove greeting --peer 127.0.0.1:4001
  dhttool remove progress --subkey worker-3
  dhttool remove progress --subkey worker-3 --sign owner.pem)",
                                  report);
}

}  // namespace hivekad::tools
