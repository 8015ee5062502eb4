#include "dhtnode/admin/documents.hpp"

#include <utility>

#include <hivekad/text.hpp>

#include "common/owners.hpp"
#include "common/record_pages.hpp"
#include "dhtnode/admin/peer_documents.hpp"

namespace hivekad::tools::admin {
namespace {

/// A larger value is left out, since its JSON may be many times its size.
constexpr std::size_t kMaxValueBytes = 64 << 10;
constexpr std::size_t kMaxPreviewBytes = 400;
// A look-up lists items until either is reached.
constexpr std::size_t kMaxItems = 200;
constexpr std::size_t kMaxItemBytes = 1 << 20;

Map document_of(const Item& item, std::size_t size, UnixTime now) {
  Map document = {{"subkey", item.subkey},
                  {"subkey_literal", printable(item.subkey.to_literal(), kMaxPreviewBytes)},
                  {"subkey_label", label_of(item)},
                  {"size", size},
                  {"expiration", item.expiration},
                  {"seconds_left", item.expiration - now}};
  if (!item.owner.empty()) document.emplace_back("owner", item.owner);
  if (size <= kMaxValueBytes) {
    document.emplace_back("value", item.value);
    const std::string literal = item.value.to_literal();
    document.emplace_back("value_literal", printable(literal, kMaxPreviewBytes));
    if (literal.size() > kMaxPreviewBytes) {
      document.emplace_back("whole_value_literal", printable(literal));
    }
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

Value text_or_none(const std::string& text) {
  return text.empty() ? Value() : Value(text);
}

Map status_document(const Snapshot& snapshot) {
  const auto& [facts, peer_id, node_id, addresses, reachability, status, metrics, lost] = snapshot;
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
          {"lost_peers", lost.size()},
          {"peers_problem", text_or_none(loss_warning(status, lost))},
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

Map found_document(const Found& found, std::size_t offset, UnixTime now) {
  List items;
  std::size_t bytes = 0;
  const auto add = [&](const Item& item) {
    const std::size_t size = item.value.to_msgpack().size();
    bytes += item.subkey.to_msgpack().size() + (size <= kMaxValueBytes ? size : 0);
    items.emplace_back(document_of(item, size, now));
  };
  if (!found.is_dictionary()) add({.value = found.value, .expiration = found.expiration});
  std::size_t next = offset;
  while (next < found.items.size() && items.size() < kMaxItems && bytes < kMaxItemBytes) {
    add(found.items[next++]);
  }
  return {{"subkeys", found.items.size()},
          {"items", std::move(items)},
          {"next", next < found.items.size() ? Value(next) : Value()}};
}

}  // namespace hivekad::tools::admin
