// The commands that read a key: get and holders.

#include <algorithm>
#include <set>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/units.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/inspect/trace.hpp"
#include "dhttool/owners.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

/// How much of a value or subkey stands in a table or a message.
constexpr std::size_t kPreviewBytes = 60;

std::string preview(const Value& value) {
  return printable(value.to_literal(), kPreviewBytes);
}

void print_found(const Found& found) {
  if (!found.is_dictionary()) print_value(found.value);
  for (const Item& item : found.items) {
    print_line(label_of(item) + ": " + item.value.to_literal());
  }
}

std::set<std::string> owners_of(const Found& found) {
  std::set<std::string> owners;
  for (const Item& item : found.items) {
    if (!item.owner.empty()) owners.insert(item.owner);
  }
  return owners;
}

std::string summary_of(const Found& found) {
  if (!found.is_dictionary()) return preview(found.value);
  const auto owners = owners_of(found);
  const std::string subkeys = count_of(found.items.size(), "subkey");
  if (owners.empty()) return subkeys;
  return fmt::format(
      "{}, {} signed by {}", subkeys,
      std::ranges::count_if(found.items, [](const Item& item) { return !item.owner.empty(); }),
      owners.size() == 1 ? *owners.begin() : count_of(owners.size(), "owner"));
}

struct GetRecord {
  KeyArgument key;
  SubkeyArgument subkey;
  std::string owner;
  bool first = false;
  bool trace = false;
  Swarm swarm;

  Options options() {
    const Option first_option = {"--first", "", "End once most replicas agree, and do not ask all",
                                 into(first, parse_bool)};
    const Option trace_option = {"--trace", "", "Show the lookup hop by hop, on standard error",
                                 into(trace, parse_bool)};
    const Option owner_option = {"--owner", "FINGERPRINT",
                                 "Take only the items that this key signed",
                                 into(owner, parse_fingerprint)};
    return concat({key.options(),
                   subkey.options("Print only this item of a dictionary"),
                   {owner_option, first_option, trace_option},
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
    std::vector<Hop> hops;
    GetOptions how{.latest = !first, .timeout = swarm.time_left()};
    if (trace) how.trace = [&](const Hop& hop) { hops.push_back(hop); };
    const auto found = node->get(*id, how);
    if (trace) show_hops(std::move(hops), report);
    return found ? show(*found, *wanted, report) : found.error();
  }

  Result<> show(Found found, const Value& wanted, Report& report) const {
    if (!owner.empty()) {
      std::erase_if(found.items, [&](const Item& item) { return item.owner != owner; });
      if (found.items.empty()) {
        return fail(ErrorCode::not_found, "no subkey belongs to {}", printable(owner));
      }
      found.expiration = std::ranges::max(found.items, {}, &Item::expiration).expiration;
    }
    if (wanted.is_none()) {
      report.is_json() ? report.add(document_of(found)) : print_found(found);
      return {};
    }
    const Item* item =
        found.find(owner.empty() ? wanted : with_tag(wanted, owner_tag_in(found.items[0].subkey)));
    if (item == nullptr) {
      const bool hint = owner.empty() && !owners_of(found).empty();
      return fail(ErrorCode::not_found, "no subkey {}: the key holds {}{}", preview(wanted),
                  found.is_dictionary() ? count_of(found.items.size(), "other") : "a plain value",
                  hint ? " (for a signed one, give --owner)" : "");
    }
    report.is_json() ? report.add(document_of(*item)) : print_value(item->value);
    return {};
  }
};

std::string_view state_of(const Holder& holder) {
  if (holder.version) return holder.up_to_date ? "latest" : "stale";
  return holder.version.error().code == ErrorCode::not_found ? "absent" : "failed";
}

Map holder_document(const Holder& holder) {
  Map document = {{"peer_id", holder.peer.peer_id.to_string()},
                  {"node_id", holder.peer.node_id.hex()},
                  {"addresses", List(holder.peer.addresses.begin(), holder.peer.addresses.end())},
                  {"state", state_of(holder)}};
  if (holder.version) document.emplace_back("version", document_of(*holder.version));
  if (state_of(holder) == "failed") {
    document.emplace_back("error", document_of(holder.version.error()));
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
      value = summary_of(*version);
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
      for (const Holder& holder : *holders) documents.emplace_back(holder_document(holder));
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
