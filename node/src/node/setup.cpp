#include "node/setup.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/node.hpp>
#include <hivekad/node_options.hpp>

#include "core/crypto.hpp"
#include "node/listening.hpp"
#include "routing/contact.hpp"

namespace hivekad::node {
namespace {

using net::Multiaddr;

Result<std::vector<Multiaddr>> parse_all(const std::vector<std::string>& texts) {
  std::vector<Multiaddr> addresses;
  for (const std::string& text : texts) {
    auto address = Multiaddr::parse(text);
    if (!address) return address.error();
    if (std::ranges::count(addresses, *address) == 0) addresses.push_back(std::move(*address));
  }
  return addresses;
}

/// Lists are often copied whole from programs that also speak QUIC, so an address that we cannot
/// use is an error only if there is no other.
Result<std::vector<Multiaddr>> usable(const std::vector<std::string>& texts, std::string_view verb,
                                      bool is_for_dialling, const Logger& log) {
  auto addresses = parse_all(texts);
  if (!addresses) return addresses;
  const auto others = std::ranges::stable_partition(*addresses, [&](const Multiaddr& address) {
    return address.tcp() || (is_for_dialling && (address.dnsaddr() || address.relay()));
  });
  for (const Multiaddr& other : others) {
    if (others.size() == addresses->size()) {
      return fail(ErrorCode::invalid_argument, "cannot {} {}: only TCP is supported", verb,
                  other.to_string());
    }
    log(LogLevel::warning, "skipping {}: only TCP is supported", other.to_string());
  }
  addresses->erase(others.begin(), others.end());
  return addresses;
}

Result<> check_numbers(const NodeOptions& options) {
  if (options.replicas < 1 || options.replicas > dht::kBucketSize) {
    return fail(ErrorCode::invalid_argument, "replicas must be from 1 to {}, not {}",
                dht::kBucketSize, options.replicas);
  }
  if (options.request_timeout <= Duration::zero() ||
      options.request_timeout > std::chrono::hours(1)) {
    return fail(ErrorCode::invalid_argument,
                "the request timeout must be above zero and at most an hour, not {} s",
                to_seconds(options.request_timeout));
  }
  if (options.seed_retry < std::chrono::milliseconds(100)) {
    return fail(ErrorCode::invalid_argument, "seed_retry must be at least 0.1 s, not {:g} s",
                to_seconds(options.seed_retry));
  }
  if (options.stop_timeout < Duration::zero()) {
    return fail(ErrorCode::invalid_argument, "the stop timeout must not be negative, and is {} s",
                to_seconds(options.stop_timeout));
  }
  if (options.storage.read_only) {
    return fail(ErrorCode::invalid_argument, "a node cannot run on a read-only store");
  }
  return {};
}

void warn_if_exposed(const std::filesystem::path& key_file, const Logger& log) {
  if (const auto warning = exposure_of(key_file)) log(LogLevel::warning, "{}", *warning);
}

std::filesystem::path identity_file_of(const NodeOptions& options, const DataDir& folder) {
  return options.identity_file.empty() ? folder.identity() : options.identity_file;
}

Result<PrivateKey> identity_for(const NodeOptions& options, const DataDir& folder,
                                const Logger& log) {
  if (options.identity_file.empty() && !folder.exists()) return PrivateKey::generate();
  const auto file = identity_file_of(options, folder);
  auto key = load_or_create_key(file, KeyType::ed25519);
  if (key) warn_if_exposed(file, log);
  return key;
}

Result<net::ConnectionGater> gater_for(const NodeOptions& options, const Logger& log) {
  net::ConnectionGater gater;
  if (const auto& peers = options.allowed_peers; !peers.empty()) {
    if (std::ranges::any_of(peers, &PeerId::empty)) {
      return fail(ErrorCode::invalid_argument, "one of the allowed peer ids is empty");
    }
    gater.allowed = std::make_shared<std::unordered_set<PeerId>>(peers.begin(), peers.end());
    log(LogLevel::info, "private: only peers on the allow list get in, and it has {}",
        gater.allowed->size());
  }
  if (!options.swarm_key.empty()) {
    if (!options.swarm_key_file.empty()) {
      return fail(ErrorCode::invalid_argument, "give swarm_key or swarm_key_file, not both");
    }
    const auto key = SwarmKey::parse(options.swarm_key);
    if (!key) return key.error().within("swarm_key");
    gater.swarm_key = *key;
    log(LogLevel::info, "private: only peers with the swarm key get in");
  } else if (!options.swarm_key_file.empty()) {
    const auto key = SwarmKey::load(options.swarm_key_file);
    if (!key) return key.error();
    gater.swarm_key = *key;
    warn_if_exposed(options.swarm_key_file, log);
    log(LogLevel::info, "private: only peers with the key in '{}' get in",
        options.swarm_key_file.string());
  }
  return gater;
}

}  // namespace

Result<Setup> prepare(const NodeOptions& options) {
  const Logger log(options.log, options.log_level);
  if (const auto numbers = check_numbers(options); !numbers) return numbers.error();
  const auto limits = effective_limits(options.limits, options.storage);
  if (!limits) return limits.error();
  auto seeds = usable(options.initial_peers, "dial", true, log);
  if (!seeds) return seeds.error();
  std::vector<std::string> named = options.listen;
  const bool is_auto = std::erase(named, kListenAuto) > 0;
  auto listen = usable(named, "listen on", false, log);
  if (!listen) return listen.error();
  const bool has_remote_seed = std::ranges::any_of(*seeds, [](const Multiaddr& seed) {
    // Where a name leads is known only once it has been dialled.
    return !seed.ip().empty() && !seed.is_loopback() && !seed.is_unspecified();
  });
  if (is_auto)
    std::ranges::copy(has_remote_seed ? everywhere() : loopback_only(),
                      std::back_inserter(*listen));
  auto announce = parse_all(options.announce);
  if (!announce) return announce.error();
  for (Multiaddr& address : *announce) address = address.without_peer();
  auto reachability = plan_reachability(options);
  if (!reachability) return reachability.error();
  auto gater = gater_for(options, log);
  if (!gater) return gater.error();

  // The store comes first, since its lock is what keeps a second process out of the folder.
  const DataDir folder(options.data_dir);
  auto store = folder.exists() ? open_disk_store(folder.records(), options.storage)
                               : open_memory_store(options.storage);
  if (!store) return store.error();
  std::error_code unknown;
  const bool is_new_identity = !std::filesystem::exists(identity_file_of(options, folder), unknown);
  auto identity = identity_for(options, folder, log);
  if (!identity) return identity.error();
  if (folder.exists()) (*store)->bind_to(identity->peer_id(), is_new_identity);
  gater->member = *identity;

  const bool is_client =
      options.client_only || (listen->empty() && !options.relay.hold_when_relayed);
  dht::Config config{.peer_id = identity->peer_id(),
                     .random_seed = random_u64(),
                     .client_only = is_client || options.transport_only,
                     .replicas = options.replicas,
                     .request_timeout = options.request_timeout,
                     .seed_retry = options.seed_retry,
                     .limits = *limits,
                     .log = log};
  if (!options.transport_only) {
    for (const Multiaddr& seed : *seeds) config.seeds.push_back(seed.to_string());
  }
  return Setup{.folder = folder,
               .store = std::move(*store),
               .identity = std::move(*identity),
               .is_identity_from_file = folder.exists() || !options.identity_file.empty(),
               .seeds = std::move(*seeds),
               .listen = std::move(*listen),
               .may_listen_everywhere = is_auto && !has_remote_seed,
               .is_transport_only = options.transport_only,
               .serves_peer_routing = !is_client,
               .host = {.announce = std::move(*announce),
                        .agent = fmt::format("hivekad/{}", version()),
                        .circuits = options.relay.enabled,
                        .gater = std::move(*gater),
                        .limits = {.max_connections = *limits->max_connections,
                                   .max_handshakes = limits->max_handshakes,
                                   .max_streams = limits->max_streams,
                                   .max_queued_bytes = *limits->max_queued_bytes},
                        .log = log},
               .reachability = std::move(*reachability),
               .dht = std::move(config),
               .limits = *limits,
               .validators = options.validators};
}

}  // namespace hivekad::node
