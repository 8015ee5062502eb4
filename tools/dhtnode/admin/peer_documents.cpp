#include "dhtnode/admin/peer_documents.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include <hivekad/errors.hpp>

#include "common/units.hpp"
#include "dhtnode/admin/documents.hpp"

namespace hivekad::tools::admin {
namespace {

/// A request is overdue after as little as 40 ms, which any busy peer exceeds now and then.
constexpr Duration kFailingAfter = std::chrono::seconds(1);
/// This is longer than a round trip to the other side of the world.
constexpr Duration kSlowRoundTrip = std::chrono::milliseconds(500);

Value seconds_or_none(std::optional<Duration> duration) {
  return duration ? Value(to_seconds(*duration)) : Value();
}

std::string format_duration(Duration duration) {
  return format_seconds(to_seconds(duration));
}

bool is_failing(const Peer& peer) {
  return peer.unanswered_for >= kFailingAfter;
}

std::string why_failing(const Peer& peer) {
  return "no answer for " + format_duration(peer.unanswered_for.value_or(Duration()));
}

bool has_failed(const Holder& holder) {
  return !holder.version && holder.version.error().code != ErrorCode::not_found;
}

Map document_of(const Peer& peer, std::string_view state, const std::string& problem = {}) {
  return {{"peer_id", peer.peer_id.to_string()},
          {"node_id", peer.node_id.hex()},
          {"addresses", List(peer.addresses.begin(), peer.addresses.end())},
          {"connected", peer.connected},
          {"software", text_or_none(peer.software)},
          {"round_trip", seconds_or_none(peer.round_trip)},
          {"silent_for", seconds_or_none(peer.silent_for)},
          {"state", state},
          {"problem", text_or_none(problem)}};
}

Map document_of(const Peer& peer) {
  if (is_failing(peer)) return document_of(peer, "failing", why_failing(peer));
  if (peer.round_trip < kSlowRoundTrip) return document_of(peer, "ok");
  return document_of(peer, "slow",
                     "answers take over " + format_duration(kSlowRoundTrip) + " on average");
}

Map document_of(const LostPeer& lost) {
  Map document = document_of(lost.peer, "lost", lost.error.message);
  document.emplace_back("lost_for", to_seconds(lost.lost_for));
  return document;
}

Map document_of(const Holder& holder) {
  const auto& [peer, version, up_to_date] = holder;
  if (has_failed(holder)) return document_of(peer, "failed", version.error().message);
  return document_of(peer, !version ? "absent" : up_to_date ? "latest" : "stale");
}

Map document_of(const Connection& connection) {
  return {{"peer_id", connection.peer_id.to_string()},
          {"address", connection.address},
          {"path", to_string(connection.path)}};
}

template <class T>
List documents_of(const std::vector<T>& things) {
  List documents;
  for (const T& thing : things) documents.emplace_back(document_of(thing));
  return documents;
}

std::vector<Holder> silent_peers(const Node& node) {
  std::vector<Holder> silent;
  for (const auto& [peer, lost_for, error] : node.lost_peers()) {
    silent.push_back({peer, fail(ErrorCode::unreachable, "it was lost: {}", error.message)});
  }
  for (const Peer& peer : node.peers()) {
    if (is_failing(peer)) silent.push_back({peer, Error{ErrorCode::timed_out, why_failing(peer)}});
  }
  return silent;
}

}  // namespace

std::string loss_warning(const Status& status, const std::vector<LostPeer>& lost) {
  const std::size_t nodes = status.peers + (status.holds_records ? 1 : 0);
  if (lost.empty() || (lost.size() <= status.peers && nodes >= status.replicas)) return {};
  const std::string first = format_duration(lost.back().lost_for);
  const std::string last = format_duration(lost.front().lost_for);
  return fmt::format("lost {} peer{} {} ago, and has {} left", lost.size(),
                     lost.size() == 1 ? "" : "s",
                     first == last ? last : fmt::format("between {} and {}", first, last),
                     status.peers == 0 ? "none" : std::to_string(status.peers));
}

Map peers_document(const Node& node) {
  return {{"peers", documents_of(node.peers())},
          {"lost", documents_of(node.lost_peers())},
          {"connections", documents_of(node.connections())}};
}

Survey::Survey(const Node& node, const Id& key, std::vector<Holder> holders)
    : holders_(std::move(holders)), replicas_(node.status().replicas) {
  const auto distance = [&](const Holder& holder) {
    Id id;
    std::ranges::transform(key.octets, holder.peer.node_id.octets, id.octets.begin(),
                           std::bit_xor());
    return id;
  };
  std::vector<Holder> silent = silent_peers(node);
  std::ranges::sort(silent, {}, distance);
  for (Holder& holder : silent) {
    const auto place = std::ranges::lower_bound(holders_, distance(holder), {}, distance);
    const bool is_listed = place != holders_.end() && place->peer.node_id == holder.peer.node_id;
    if (!is_listed && std::cmp_less(place - holders_.begin(), replicas_)) {
      holders_.insert(place, std::move(holder));
    }
  }
  replicas_ = std::min(replicas_, holders_.size());
}

bool Survey::has_majority() const {
  return 2 * unanswered().size() < replicas_;
}

Map Survey::document() const {
  return {{"holders", documents_of(holders_)}, {"unanswered", unanswered()}};
}

List Survey::unanswered() const {
  List peer_ids;
  for (std::size_t i = 0; i < replicas_; ++i) {
    if (has_failed(holders_[i])) peer_ids.emplace_back(holders_[i].peer.peer_id.to_string());
  }
  return peer_ids;
}

}  // namespace hivekad::tools::admin
