// The commands that read a key: get and holders.

#include <algorithm>
#include <set>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/owners.hpp"
#include "common/units.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/heap.hpp"
#include "dhttool/inspect/trace.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

/// How much of a value or subkey stands in a table or a message.
constexpr std::size_t kPreviewBytes = 60;

/// How many items are read to explain why a subkey is missing.
constexpr std::size_t kSampleItems = 16;

std::string preview(const Value& value) {
  return printable(value.to_literal(), kPreviewBytes);
}

void print_found(const Found& found) {
  if (!found.is_dictionary()) print_value(found.value);
  for (const Item& item : found.items) {
    print_line(label_of(item) + ": " + item.value.to_literal());
  }
}

/// Whether it is UTF-8 with no control characters besides line ends and tabs.
bool is_plain_text(std::string_view text) {
  while (const auto point = take_code_point(text)) {
    const bool is_layout =
        *point == '\n' || *point == '\t' || (*point == '\r' && text.starts_with('\n'));
    if (is_control(*point) && !is_layout) return false;
  }
  return text.empty();
}

Result<> print_raw(const Value& value) {
  const auto* bytes = value.get_if<Bytes>();
  const std::string* content = bytes != nullptr ? &bytes->str() : value.get_if<std::string>();
  if (content == nullptr) {
    return fail(ErrorCode::invalid_argument,
                "--raw writes only bytes or text, and the value is {}; leave --raw out to print it",
                preview(value));
  }
  // A terminal must not obey a peer's escape sequences, and escaping them would not be exact.
  if (output_is_terminal() && !is_plain_text(*content)) {
    return fail(ErrorCode::invalid_argument,
                "the value is binary or has control characters, and --raw does not write those to "
                "a terminal; redirect the output to a file or a pipe");
  }
  print(*content);
  return {};
}

std::set<std::string> owners_of(const Found& found) {
  std::set<std::string> owners;
  for (const Item& item : found.items) {
    if (!item.owner.empty()) owners.insert(item.owner);
  }
  return owners;
}

/// A cursor is the hex of a subkey's msgpack, which needs no quoting whatever a peer has stored.
std::string cursor_of(const Value& subkey) {
  return to_hex(subkey.to_msgpack());
}

Result<Value> parse_cursor(const std::string& text) {
  const auto bytes = ValueArgument::read(text, Form::hex);
  auto subkey = bytes ? Value::from_msgpack(bytes->get_if<Bytes>()->str()) : bytes;
  if (subkey && !subkey->is_none() && check_subkey(*subkey)) return subkey;
  return fail(ErrorCode::invalid_argument, "{} is not a cursor that --limit has printed",
              in_quotes(text));
}

void show_next(const Value& subkey, Report& report) {
  if (subkey.is_none()) return;
  if (report.is_json()) return report.add({{"next", cursor_of(subkey)}});
  print_notice("dhttool", "more items follow; go on with --after " + cursor_of(subkey));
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
  std::size_t limit = 0;
  Value after;
  bool raw = false;
  bool first = false;
  bool trace = false;
  Swarm swarm;

  Options options() {
    const Option raw_option = {"--raw", "",
                               "Write the value's bytes or text exactly, with nothing added",
                               into(raw, parse_bool)};
    const Option first_option = {"--first", "", "End once most replicas agree, and do not ask all",
                                 into(first, parse_bool)};
    const Option trace_option = {"--trace", "", "Show the lookup hop by hop, on standard error",
                                 into(trace, parse_bool)};
    const Option owner_option = {"--owner", "FINGERPRINT",
                                 "Take only the items that this key signed",
                                 into(owner, parse_fingerprint)};
    const Option limit_option = {
        "--limit", "N", "Read a page of a dictionary, of at most this many items",
        into(limit, [](const std::string& text) { return parse_count(text, 1, UINT32_MAX); })};
    const Option after_option = {"--after", "CURSOR", "Go on after the page that gave this cursor",
                                 into(after, parse_cursor)};
    return concat(
        {key.options(),
         subkey.options("Read only this item of a dictionary"),
         {limit_option, after_option, owner_option, raw_option, first_option, trace_option},
         swarm.options()});
  }

  Result<> run(Report& report) {
    if (raw && report.is_json()) {
      return fail(ErrorCode::invalid_argument, "--raw and --json exclude each other");
    }
    const auto id = key.read();
    if (!id) return id.error();
    const auto wanted = subkey.read();
    if (!wanted) return wanted.error();
    const bool is_page = limit > 0 || !after.is_none();
    if (is_page && (raw || !owner.empty() || !wanted->is_none())) {
      return fail(ErrorCode::invalid_argument,
                  "--limit and --after exclude --subkey, --owner and --raw");
    }

    report.add({{"key_id", id->hex()}});
    prepare_heap_for_large_values();
    auto node = swarm.join();
    if (!node) return node.error();
    std::vector<Hop> hops;
    GetOptions how{.latest = !first, .timeout = swarm.time_left(), .limit = limit, .after = after};
    // A signed subkey contains its owner's whole key, which a fingerprint does not give.
    if (owner.empty()) how.subkey = *wanted;
    if (trace) how.trace = [&](const Hop& hop) { hops.push_back(hop); };
    auto found = node->get(*id, how);
    if (trace) show_hops(std::move(hops), report);
    if (found) return show(std::move(*found), *wanted, report);
    if (how.subkey.is_none() || found.error().code != ErrorCode::not_found) return found.error();
    auto sample = node->get(*id, {.timeout = swarm.time_left(), .limit = kSampleItems});
    return sample ? no_subkey(*sample, *wanted) : found.error();
  }

  Error no_subkey(const Found& found, const Value& wanted) const {
    const bool hint = owner.empty() && !owners_of(found).empty();
    return fail(ErrorCode::not_found, "no subkey {}: the key holds {}{}{}", preview(wanted),
                found.next.is_none() ? "" : "over ",
                found.is_dictionary() ? count_of(found.items.size(), "other") : "a plain value",
                hint ? " (for a signed one, give --owner)" : "");
  }

  Result<> show(Found found, const Value& wanted, Report& report) const {
    if (!owner.empty()) {
      std::erase_if(found.items, [&](const Item& item) { return item.owner != owner; });
      if (found.items.empty()) {
        return fail(ErrorCode::not_found, "no subkey belongs to {}", printable(owner));
      }
      found.expiration = std::ranges::max(found.items, {}, &Item::expiration).expiration;
    }
    if (wanted.is_none() && !raw) {
      report.is_json() ? report.add(document_of(found)) : print_found(found);
      show_next(found.next, report);
      return {};
    }
    if (wanted.is_none() && !found.is_dictionary()) return print_raw(found.value);
    // With --owner and no --subkey, this is the item that "store --sign" makes without one.
    const Item* item =
        found.find(owner.empty() ? wanted : with_tag(wanted, owner_tag_in(found.items[0].subkey)));
    if (item == nullptr && wanted.is_none()) {
      return fail(
          ErrorCode::invalid_argument,
          "--raw writes one value, and the key holds {}, such as {}; name one with --subkey{}",
          count_of(found.items.size(), "subkey"), label_of(found.items[0], kPreviewBytes),
          owner.empty() && !owners_of(found).empty() ? ", or a signed one with --owner" : "");
    }
    if (item == nullptr) return no_subkey(found, wanted);
    if (raw) return print_raw(item->value);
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
  dhttool get progress --limit 100
  dhttool get photo --raw > photo.jpg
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
