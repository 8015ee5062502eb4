// The commands that read a key: get and holders.

#include <algorithm>

#include "common/console.hpp"
#include "common/units.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

/// How much of a value or subkey stands in a table or a message.
constexpr std::size_t kPreviewBytes = 60;

std::string preview(const Value& value) {
  return printable(value.to_literal(), kPreviewBytes);
}

/// A script gets text exactly as it was stored. A terminal must not obey what is in it.
void print_value(const Value& value) {
  const auto* text = value.get_if<std::string>();
  if (text == nullptr) {
    print_line(value.to_literal());
  } else {
    print_line(output_is_terminal() ? printable(*text) : *text);
  }
}

void print_found(const Found& found) {
  if (!found.is_dictionary()) print_value(found.value);
  for (const Item& item : found.items) {
    print_line(item.subkey.to_literal() + ": " + item.value.to_literal());
  }
}

struct GetRecord {
  KeyArgument key;
  SubkeyArgument subkey;
  bool first = false;
  Swarm swarm;

  Options options() {
    const Option first_option = {"--first", "", "Take the first live value: quicker, but maybe old",
                                 into(first, parse_bool)};
    return concat({key.options(),
                   subkey.options("Print only this item of a dictionary"),
                   {first_option},
                   swarm.options()});
  }

  Result<> run(Report& report) {
    const auto id = key.read();
    if (!id) return id.error();
    const auto wanted = subkey.read();
    if (!wanted) return wanted.error();

    report.add({{"key_id", id->hex()}});
    auto node = swarm.join();
    if (!node) return node.error();
    auto found = node->get(*id, {.latest = !first, .timeout = swarm.time_left()});
    if (first && found && !wanted->is_none() && found->find(*wanted) == nullptr) {
      // The first replica to answer may have only a part of the dictionary.
      found = node->get(*id, {.latest = true, .timeout = swarm.time_left()});
    }
    if (!found) return found.error();
    if (!wanted->is_none()) return show_item(*found, *wanted, report);
    report.is_json() ? report.add(document_of(*found)) : print_found(*found);
    return {};
  }

  static Result<> show_item(const Found& found, const Value& wanted, Report& report) {
    const Item* item = found.find(wanted);
    if (item == nullptr) {
      return fail(ErrorCode::not_found, "no subkey {}: the key holds {}", preview(wanted),
                  found.is_dictionary() ? count_of(found.items.size(), "other") : "a plain value");
    }
    report.is_json() ? report.add(document_of(*item)) : print_value(item->value);
    return {};
  }
};

std::string_view state_of(const Holder& holder) {
  if (holder.version) return holder.up_to_date ? "latest" : "stale";
  return holder.version.error().code == ErrorCode::not_found ? "absent" : "failed";
}

Map document_of(const Holder& holder) {
  Map document = {{"peer_id", holder.peer.peer_id.to_string()},
                  {"node_id", holder.peer.node_id.hex()},
                  {"addresses", List(holder.peer.addresses.begin(), holder.peer.addresses.end())},
                  {"state", state_of(holder)}};
  if (holder.version) document.emplace_back("version", tools::document_of(*holder.version));
  if (state_of(holder) == "failed") {
    document.emplace_back("error", tools::document_of(holder.version.error()));
  }
  return document;
}

void print_holders(const std::vector<Holder>& holders) {
  // The widths are those of an Ed25519 peer's id and of an IPv4 multiaddr.
  constexpr std::string_view kRow = "{:<52}  {:<30}  {:<6}  {:>6}  {}";
  print_line(fmt::format(kRow, "PEER", "ADDRESS", "STATE", "LEFT", "VALUE"));
  for (const Holder& holder : holders) {
    const auto& [peer, version, up_to_date] = holder;
    std::string left = "-";
    std::string value = state_of(holder) == "failed" ? printable(version.error().message) : "-";
    if (version) {
      left = format_seconds(version->expiration - unix_now());
      value = version->is_dictionary() ? count_of(version->items.size(), "subkey")
                                       : preview(version->value);
    }
    const std::string_view address =
        peer.addresses.empty() ? std::string_view("-") : peer.addresses[0];
    print_line(fmt::format(kRow, peer.peer_id.to_string(),
                           printable(address.substr(0, address.rfind("/p2p/"))), state_of(holder),
                           left, value));
  }
}

struct ShowHolders {
  KeyArgument key;
  Swarm swarm;

  Options options() { return concat({key.options(), swarm.options()}); }

  Result<> run(Report& report) {
    const auto id = key.read();
    if (!id) return id.error();

    report.add({{"key_id", id->hex()}});
    auto node = swarm.join();
    if (!node) return node.error();
    const auto holders = node->holders(*id, {.timeout = swarm.time_left()});
    if (!holders) return holders.error();
    if (report.is_json()) {
      List documents;
      for (const Holder& holder : *holders) documents.emplace_back(document_of(holder));
      report.add({{"holders", std::move(documents)}});
    } else {
      print_holders(*holders);
    }

    const auto any_is = [&](std::string_view state) {
      return std::ranges::find(*holders, state, state_of) != holders->end();
    };
    if (any_is("latest") || any_is("stale")) return {};
    if (any_is("absent")) return fail(ErrorCode::not_found, "no node near the key has it");
    return fail(ErrorCode::unreachable, "no node near the key answered");
  }
};

}  // namespace

Command get_command(Report& report) {
  return command_of<GetRecord>("get", "Print a key's latest value",
                               R"(  dhttool get greeting --peer 127.0.0.1:4001
  dhttool get progress --subkey worker-3
  dhttool get model.safetensors --key-as schema --json)",
                               report);
}

Command holders_command(Report& report) {
  return command_of<ShowHolders>("holders", "Show each node near a key, and which version it has",
                                 R"(  dhttool holders greeting --peer 127.0.0.1:4001
  dhttool holders 9eddb6860ecf7699015ffff67e3b375820a48cad --key-as id --json)",
                                 report);
}

}  // namespace hivekad::tools
