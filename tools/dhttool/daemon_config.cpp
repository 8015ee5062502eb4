#include "dhttool/daemon_config.hpp"

#include <algorithm>
#include <string>
#include <system_error>
#include <vector>

#include <hivekad/address.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/config_file.hpp"
#include "dhtnode/settings.hpp"

namespace hivekad::tools {
namespace {

/// The daemon itself, if it has a fixed port, and then its peers.
std::vector<std::string> seeds_for_client_of(const NodeOptions& daemon) {
  std::vector<std::string> seeds;
  for (const std::string& text : daemon.listen) {
    const auto address = Address::parse(text);
    if (!address || address->host.empty() || address->port == 0) continue;
    if (address->host == "0.0.0.0") {
      seeds.push_back(fmt::format("/ip4/127.0.0.1/tcp/{}", address->port));
    } else if (address->host == "::") {
      seeds.push_back(fmt::format("/ip6/::1/tcp/{}", address->port));
    } else {
      seeds.push_back(address->text);
    }
    break;
  }
  for (const std::string& peer : daemon.initial_peers) {
    if (std::ranges::count(seeds, peer) == 0) seeds.push_back(peer);
  }
  return seeds;
}

/// Sets one command's options from a daemon's settings.
class DaemonDefaults {
 public:
  DaemonDefaults(const DaemonSettings& daemon, const Options& options,
                 const std::function<bool(const Option&)>& overridden)
      : daemon_(daemon), options_(options), overridden_(overridden) {}

  Result<> apply() const {
    const NodeOptions& node = daemon_.node;
    if (auto done = set("--replicas", std::to_string(node.replicas)); !done) return done;
    const std::string timeout = fmt::format("{:f}s", to_seconds(node.request_timeout));
    if (auto done = set("--request-timeout", timeout); !done) return done;
    if (auto done = set_target(); !done) return done;
    return set_path("--swarm-key", node.swarm_key_file);
  }

 private:
  /// Sets what the command works on: an admin address, peers or a folder. It needs none of them if
  /// the user gave one, or with "import --check".
  Result<> set_target() const {
    if (is_given("--admin") || is_given("--peer") || is_given("--data-dir") ||
        is_given("--check")) {
      return {};
    }
    const auto admin = Address::parse(daemon_.admin);
    if (admin && admin->port != 0 && find("--admin") != nullptr) {
      return set("--admin", daemon_.admin);
    }
    // Peers come before the folder, so that import writes into that only if it is told to.
    return find("--peer") != nullptr ? set_peers() : set_path("--data-dir", daemon_.node.data_dir);
  }

  Result<> set_peers() const {
    const std::vector<std::string> seeds = seeds_for_client_of(daemon_.node);
    if (!seeds.empty() && !daemon_.node.allowed_peers.empty() && !is_given("--identity")) {
      return fail(
          ErrorCode::invalid_argument,
          "the node has an allow list, so give --identity FILE with a key that is on it and "
          "is not the node's own ('dhttool identity FILE' makes one and prints its id)");
    }
    for (const std::string& seed : seeds) {
      if (auto done = set("--peer", seed); !done) return done;
    }
    return {};
  }

  Result<> set_path(std::string_view name, const std::filesystem::path& path) const {
    if (path.empty() || find(name) == nullptr || is_given(name)) return {};
    if (std::error_code error;
        path.is_relative() && !std::filesystem::exists(path, error) && !error) {
      return fail(
          ErrorCode::invalid_argument,
          "{} {} is not in the working directory, where a relative path starts: run dhttool "
          "where dhtnode runs, or write the path in full",
          name.substr(2), in_quotes(path.string()));
    }
    return set(name, path.string());
  }

  /// Does nothing if the command has no such option, or it was given.
  Result<> set(std::string_view name, const std::string& value) const {
    const Option* option = find(name);
    return option == nullptr || overridden_(*option) ? Result<>() : option->set(value);
  }

  bool is_given(std::string_view name) const {
    const Option* option = find(name);
    return option != nullptr && overridden_(*option);
  }

  const Option* find(std::string_view name) const { return option_named(options_, name); }

  const DaemonSettings& daemon_;
  const Options& options_;
  const std::function<bool(const Option&)>& overridden_;
};

}  // namespace

Result<> apply_daemon_config(const std::filesystem::path& path, const Options& options,
                             const std::function<bool(const Option&)>& overridden) {
  DaemonSettings daemon;
  auto read = apply_config_file(path, daemon_options(daemon), [](const Option&) { return false; });
  if (!read) return read;
  const auto applied = DaemonDefaults(daemon, options, overridden).apply();
  return applied ? applied : applied.error().within(printable(path.string()));
}

}  // namespace hivekad::tools
