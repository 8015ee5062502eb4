#include "dhtnode/settings.hpp"

#include <algorithm>
#include <limits>

#include <hivekad/errors.hpp>
#include <hivekad/node_options.hpp>
#include <hivekad/text.hpp>

#include "common/admin_address.hpp"
#include "common/node_flags.hpp"
#include "common/units.hpp"
#include "dhtnode/limit_flags.hpp"
#include "dhtnode/ports.hpp"
#include "dhtnode/relay_flags.hpp"

namespace hivekad::tools {
namespace {

Options storage_options(NodeOptions& node) {
  const auto parse_subkeys = [](std::string_view text) {
    return parse_count(text, 1, std::numeric_limits<std::uint32_t>::max());
  };
  return {
      {"--data-dir", "DIR", "Keeps the identity, records and known peers (all in memory)",
       into(node.data_dir, parse_node_path)},
      {"--identity", "FILE", "A libp2p key file, made if missing (the one in --data-dir)",
       into(node.identity_file, parse_node_path)},
      {"--sync", "", "Wait for the disk before acknowledging, to survive a power cut",
       into(node.storage.sync, parse_bool)},
      {"--max-bytes", "SIZE",
       "Bound on all records (half of the disk up to 64GiB; a quarter of memory up to 2GiB)",
       into(node.storage.max_bytes, parse_size)},
      {"--max-writer-bytes", "SIZE", "Bound on the records of one writer (half of --max-bytes)",
       into(node.storage.max_writer_bytes, parse_size)},
      {"--max-subkeys", "N", "Bound on the subkeys of one key (1000000)",
       into(node.storage.max_subkeys, parse_subkeys)},
      {"--max-key-bytes", "SIZE", "Bound on all subkeys and values of one key (256MiB)",
       into(node.storage.max_key_bytes, parse_size)},
      {"--cache-bytes", "SIZE", "Memory for blocks read from disk (64MiB)",
       into(node.storage.cache_bytes, parse_size)},
  };
}

Result<std::string> parse_host_name(std::string_view text) {
  std::string name = lower_case(trim(text));
  if (name.ends_with('.')) name.pop_back();
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != name.npos) {
    return fail(ErrorCode::invalid_argument, "{} is not a host name, without a scheme or a port",
                in_quotes(text));
  }
  return name;
}

Options admin_options(DaemonSettings& settings) {
  return {
      {"--admin", "HOST:PORT",
       "Serve metrics, health and a status page; a bare port is on loopback (off)",
       into(settings.admin, parse_admin_address)},
      {.name = "--admin-name",
       .value_name = "NAME",
       .help = "A host name by which --admin is reached (only localhost and IP addresses)",
       .set = onto(settings.admin_names, parse_host_name),
       .repeatable = true},
  };
}

/// Those of hivemind-dht's options that are not just other names for ours.
Options hivemind_options(DaemonSettings& settings) {
  const auto refuse_ipfs = [](const std::string& text) -> Result<> {
    const auto wanted = parse_bool(text);
    if (!wanted) return wanted.error();
    if (!*wanted) return {};
    return fail(ErrorCode::invalid_argument,
                "the public IPFS network is not supported: a node contacts only the swarm that you "
                "name, so give full multiaddrs to --initial_peers");
  };
  return {
      {"--identity_path", "FILE", "As --identity, but a new key is one that hivemind can read",
       into(settings.identity_path, parse_node_path)},
      {"--refresh_period", "DURATION", "Log the status and look up a random key this often (never)",
       into(settings.refresh_period, parse_duration)},
      {"--use_ipfs", "", "Not supported", refuse_ipfs},
  };
}

std::string quoted_path(const std::filesystem::path& path) {
  const std::string text = printable(path.string());
  const char quote = text.find('"') == text.npos ? '"' : '\'';
  return quote + text + quote;
}

}  // namespace

Options daemon_options(DaemonSettings& settings) {
  NodeOptions& node = settings.node;
  const Options general = {
      {"--stop-timeout", "DURATION", "Bound on handing the records over at a stop (1m)",
       into(node.stop_timeout, parse_duration)},
      {"--log-level", "LEVEL", "debug, info, warning or error (info)",
       into(node.log_level, parse_log_level)},
      {"--log-format", "FORMAT", "text, or json for one object a line (text)",
       into(settings.log_format, parse_log_format)},
      {"--config", "FILE", "Lines of NAME = VALUE, with the names of these options"},
      {"--check", "", "Print the settings in force, and exit without starting",
       into(settings.check_only, parse_bool)},
  };
  Options joining = node_flags(node);
  std::ranges::find(joining, "--peer", &Option::name)->list_name = "--initial_peers";
  Options all = concat({address_options(node, "all interfaces, a free port"), joining,
                        storage_options(node), admin_options(settings), limit_flags(node.limits),
                        relay_flags(node), hivemind_options(settings), general});
  // The ports are checked as each is set, so that the error names the line of the second one.
  for (const std::string_view name : {"--listen", "--admin"}) {
    Setter& setter = std::ranges::find(all, name, &Option::name)->set;
    setter = [&settings, set = setter](const std::string& text) {
      const auto outcome = set(text);
      return outcome ? check_ports_differ(settings) : outcome;
    };
  }
  return all;
}

Result<> complete(DaemonSettings& settings) {
  NodeOptions& node = settings.node;
  if (node.listen.empty()) node.listen = everywhere(0);
  if (!settings.identity_path.empty() && !node.identity_file.empty()) {
    return fail(ErrorCode::invalid_argument, "give --identity or --identity_path, not both");
  }
  if (node.storage.sync && node.data_dir.empty()) {
    return fail(ErrorCode::invalid_argument,
                "--sync needs --data-dir: without it all is in memory");
  }
  if (settings.admin.empty() && !settings.admin_names.empty()) {
    return fail(ErrorCode::invalid_argument, "--admin-name needs --admin");
  }
  if (const auto limits = effective_limits(node.limits, node.storage); !limits)
    return limits.error();
  return {};
}

std::string describe(const DaemonSettings& settings) {
  const NodeOptions& node = settings.node;
  const StoreOptions& storage = node.storage;
  std::string text;
  const auto add = [&](std::string_view name, const auto& value) {
    text += fmt::format("{} = {}\n", name, value);
  };
  for (const std::string& address : node.listen) add("listen", address);
  for (const std::string& address : node.announce) add("announce", address);
  for (const std::string& address : node.initial_peers) add("peer", address);
  if (!node.swarm_key_file.empty()) add("swarm-key", quoted_path(node.swarm_key_file));
  for (const PeerId& peer : node.allowed_peers) add("allow", peer.to_string());
  add("replicas", node.replicas);
  add("request-timeout", fmt::format("{}s", to_seconds(node.request_timeout)));
  add("stop-timeout", fmt::format("{}s", to_seconds(node.stop_timeout)));
  if (!node.data_dir.empty()) add("data-dir", quoted_path(node.data_dir));
  if (!node.identity_file.empty()) add("identity", quoted_path(node.identity_file));
  if (!settings.identity_path.empty()) add("identity_path", quoted_path(settings.identity_path));
  if (const auto period = settings.refresh_period) {
    add("refresh_period", fmt::format("{}s", to_seconds(*period)));
  }
  add("sync", storage.sync);
  if (storage.max_bytes) add("max-bytes", *storage.max_bytes);
  if (storage.max_writer_bytes) add("max-writer-bytes", *storage.max_writer_bytes);
  add("max-subkeys", storage.max_subkeys);
  add("max-key-bytes", storage.max_key_bytes);
  add("cache-bytes", storage.cache_bytes);
  if (!settings.admin.empty()) add("admin", settings.admin);
  for (const std::string& name : settings.admin_names) add("admin-name", name);
  text += describe_limit_flags(node.limits);
  text += describe_relay_flags(node);
  add("log-level", name_of(node.log_level));
  add("log-format", name_of(settings.log_format));
  return text;
}

}  // namespace hivekad::tools
