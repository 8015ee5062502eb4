#include "dhtnode/admin/documents.hpp"

#include <utility>

#include <hivekad/text.hpp>

#include "common/record_pages.hpp"

namespace hivekad::tools {
namespace {

/// A larger value is left out, since its JSON may be many times its size.
constexpr std::size_t kMaxValueBytes = 64 << 10;
constexpr std::size_t kMaxPreviewBytes = 400;
// A look-up lists items until either is reached.
constexpr std::size_t kMaxItems = 200;
constexpr std::size_t kMaxItemBytes = 1 << 20;

Value seconds_or_none(std::optional<Duration> duration) {
  return duration ? Value(to_seconds(*duration)) : Value();
}

Value text_or_none(const std::string& text) {
  return text.empty() ? Value() : Value(text);
}

std::string preview(const Value& value) {
  return printable(value.to_literal(), kMaxPreviewBytes);
}

Map document_of(const Peer& peer) {
  return {{"peer_id", peer.peer_id.to_string()},
          {"node_id", peer.node_id.hex()},
          {"addresses", List(peer.addresses.begin(), peer.addresses.end())},
          {"connected", peer.connected},
          {"software", text_or_none(peer.software)},
          {"round_trip", seconds_or_none(peer.round_trip)},
          {"silent_for", seconds_or_none(peer.silent_for)}};
}

Map document_of(const Item& item, std::size_t size, UnixTime now) {
  Map document = {{"subkey", item.subkey},
                  {"subkey_literal", preview(item.subkey)},
                  {"size", size},
                  {"expiration", item.expiration},
                  {"seconds_left", item.expiration - now}};
  if (!item.owner.empty()) document.emplace_back("owner", item.owner);
  if (size <= kMaxValueBytes) {
    document.emplace_back("value", item.value);
    document.emplace_back("value_literal", preview(item.value));
  }
  return document;
}

Map requests_document(const Metrics& metrics) {
  Map document;
  for (const auto& [kind, member] : kRequestKinds) {
    const RequestMetrics& requests = metrics.*member;
    document.emplace_back(kind, Map{{"served", requests.served.count()},
                                    {"answered", requests.answered.count()},
                                    {"timed_out", requests.timed_out},
                                    {"failed", requests.failed}});
  }
  return document;
}

}  // namespace

Map status_document(const Snapshot& snapshot) {
  const auto& [facts, peer_id, node_id, addresses, reachability, status, metrics] = snapshot;
  Map verdicts;
  for (const Verdict verdict : kOwnVerdicts) {
    verdicts.emplace_back(to_string(verdict), metrics.verdicts[static_cast<std::size_t>(verdict)]);
  }
  const UnixTime now = unix_now();
  return {{"version", version()},
          {"peer_id", peer_id.to_string()},
          {"node_id", node_id.hex()},
          {"addresses", List(addresses.begin(), addresses.end())},
          {"time", now},
          {"uptime", now - facts.started},
          {"healthy", status.healthy},
          {"problem", text_or_none(status.problem)},
          {"reachability", kReachabilityNames[static_cast<std::size_t>(reachability)]},
          {"holds_records", status.holds_records},
          {"replicas", status.replicas},
          {"peers", status.peers},
          {"connections", status.connections},
          {"watches", status.watches},
          {"records", status.records},
          {"bytes", status.bytes},
          {"max_bytes", status.max_bytes},
          {"on_disk", facts.is_on_disk},
          {"storage_problem", text_or_none(status.storage_problem)},
          {"bytes_received", metrics.bytes_received},
          {"bytes_sent", metrics.bytes_sent},
          {"requests", requests_document(metrics)},
          {"verdicts", std::move(verdicts)}};
}

Map peers_document(const std::vector<Peer>& peers, const std::vector<Connection>& connections) {
  List documents;
  for (const Peer& peer : peers) documents.emplace_back(document_of(peer));
  List paths;
  for (const auto& [peer_id, address, path] : connections) {
    paths.emplace_back(
        Map{{"peer_id", peer_id.to_string()}, {"address", address}, {"path", to_string(path)}});
  }
  return {{"peers", std::move(documents)}, {"connections", std::move(paths)}};
}

Map records_document(const Scan& page, UnixTime now) {
  List documents;
  for (std::size_t i = 0; i < page.records.size(); ++i) {
    if (!is_listed(page.records, i, now)) continue;
    const Record& record = page.records[i];
    const std::size_t size = record.value.size();
    const Item item = to_item(
        size <= kMaxValueBytes ? record : Record{record.key, record.subkey, "", record.ends()});
    Map document = document_of(item, size, now);
    document.emplace(document.begin(), "key_id", record.key.hex());
    documents.emplace_back(std::move(document));
  }
  return {{"records", std::move(documents)},
          {"next", page.next ? Value(cursor_of(*page.next)) : Value()}};
}

Map holders_document(const std::vector<Holder>& holders) {
  List documents;
  for (const auto& [peer, version, up_to_date] : holders) {
    Map document = document_of(peer);
    if (version) {
      document.emplace_back("state", up_to_date ? "latest" : "stale");
    } else {
      const bool is_absent = version.error().code == ErrorCode::not_found;
      document.emplace_back("state", is_absent ? "absent" : "failed");
    }
    documents.emplace_back(std::move(document));
  }
  return {{"holders", std::move(documents)}};
}

Map found_document(const Found& found, UnixTime now) {
  List items;
  std::size_t bytes = 0;
  const auto add = [&](const Item& item) {
    const std::size_t size = item.value.to_msgpack().size();
    bytes += item.subkey.to_msgpack().size() + (size <= kMaxValueBytes ? size : 0);
    items.emplace_back(document_of(item, size, now));
  };
  if (!found.is_dictionary()) add({.value = found.value, .expiration = found.expiration});
  for (const Item& item : found.items) {
    if (items.size() == kMaxItems || bytes >= kMaxItemBytes) break;
    add(item);
  }
  return {{"subkeys", found.items.size()}, {"items", std::move(items)}};
}

}  // namespace hivekad::tools
