#include "dhtnode/admin/prometheus.hpp"

#include <ctime>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <unistd.h>

namespace hivekad::tools::admin {
namespace {

/// No value is a peer's text, which would need escapes, and could make series without end.
std::string label(std::string_view name, std::string_view value) {
  return fmt::format("{}=\"{}\"", name, value);
}

/// Samples belong to the family that was begun last.
class Exposition {
 public:
  void begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  }

  void sample(const std::string& labels, auto value, std::string_view suffix = "") {
    text_ +=
        fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : "{" + labels + "}", +value);
  }

  void sample(const std::string& labels, const Histogram& histogram) {
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < histogram.buckets.size(); ++i) {
      const bool is_last = i == Histogram::kBounds.size();
      const std::string bound = is_last ? "+Inf" : fmt::format("{}", Histogram::kBounds[i]);
      count += histogram.buckets[i];
      sample(labels + "," + label("le", bound), count, "_bucket");
    }
    sample(labels, histogram.total_seconds, "_sum");
    sample(labels, count, "_count");
  }

  void gauge(std::string_view name, auto value, std::string_view help) {
    begin(name, "gauge", help);
    sample("", value);
  }

  void counter(std::string_view name, auto value, std::string_view help) {
    begin(name, "counter", help);
    sample("", value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

void add_health(Exposition& out, const Snapshot& snapshot) {
  const Status& status = snapshot.status;
  out.begin("hivekad_info", "gauge", "The node's release and ids.");
  out.sample(label("version", version()) + "," + label("peer_id", snapshot.peer_id.to_string()) +
                 "," + label("node_id", snapshot.node_id.hex()),
             1);
  out.gauge("hivekad_ready", status.healthy,
            "1 if the node has peers or was given none to join, and its store is not damaged.");
  out.gauge("hivekad_holding", status.holds_records, "1 if it holds records for others.");
  out.gauge("hivekad_filling", status.is_filling,
            "1 while its neighbours may have records for it.");
  out.counter("hivekad_internal_errors_total", snapshot.metrics.internal_errors,
              "Exceptions in hivekad's own code, each of them a bug.");
  out.begin("hivekad_reachability", "gauge", "1 for the way in which peers can dial it.");
  for (std::size_t i = 0; i < kReachabilityNames.size(); ++i) {
    out.sample(label("state", kReachabilityNames[i]),
               i == static_cast<std::size_t>(snapshot.reachability));
  }
  out.gauge("hivekad_replicas", status.replicas, "How many nodes should hold each record.");
}

void add_network(Exposition& out, const Snapshot& snapshot) {
  const Status& status = snapshot.status;
  const Metrics& metrics = snapshot.metrics;
  out.gauge("hivekad_peers", status.peers, "Peers in the routing table.");
  out.counter("hivekad_peers_joined_total", metrics.peers_joined, "Peers that entered the table.");
  out.counter("hivekad_peers_left_total", metrics.peers_left, "Peers that left the table.");
  out.gauge("hivekad_peers_lost", snapshot.lost_peers.size(),
            "Peers that lately stopped answering without a goodbye, and are not back.");
  out.gauge("hivekad_connections", status.connections, "Open connections.");
  out.counter("hivekad_received_bytes_total", metrics.bytes_received, "Bytes from peers.");
  out.counter("hivekad_sent_bytes_total", metrics.bytes_sent, "Bytes to peers.");
  out.gauge("hivekad_watches", status.watches, "Watches that changes are pushed to.");
}

void add_requests(Exposition& out, const Metrics& metrics) {
  out.begin("hivekad_requests_served_total", "counter", "DHT requests from peers.");
  for (const auto& [kind, member] : kRequestKinds) {
    out.sample(label("kind", kind), (metrics.*member).served.count());
  }
  out.begin("hivekad_requests_sent_total", "counter", "DHT requests to peers that have ended.");
  for (const auto& [kind, member] : kRequestKinds) {
    const RequestMetrics& requests = metrics.*member;
    const std::string prefix = label("kind", kind) + ",";
    out.sample(prefix + label("outcome", "answered"), requests.answered.count());
    out.sample(prefix + label("outcome", "timed_out"), requests.timed_out);
    out.sample(prefix + label("outcome", "failed"), requests.failed);
  }
  out.begin("hivekad_serve_duration_seconds", "histogram", "Work on one request from a peer.");
  for (const auto& [kind, member] : kRequestKinds) {
    out.sample(label("kind", kind), (metrics.*member).served);
  }
  out.begin("hivekad_round_trip_seconds", "histogram", "From a request to a peer to its answer.");
  for (const auto& [kind, member] : kRequestKinds) {
    out.sample(label("kind", kind), (metrics.*member).answered);
  }
}

void add_storage(Exposition& out, const Snapshot& snapshot) {
  const Status& status = snapshot.status;
  out.gauge("hivekad_storage_records", status.records, "Records, expired ones until reclaimed.");
  out.gauge("hivekad_storage_bytes", status.bytes, "What those count as against the bound.");
  out.gauge("hivekad_storage_max_bytes", status.max_bytes, "The bound on all records.");
  out.gauge("hivekad_storage_refusing", !status.storage_problem.empty(),
            "1 if the store is damaged, or has lately been at a bound or has failed.");
  out.counter("hivekad_storage_read_failures_total", snapshot.metrics.store_read_failures,
              "Reads of the store that failed, as on a damaged disk.");
  out.begin("hivekad_records_received_total", "counter", "Records from peers, by their verdicts.");
  for (const Verdict verdict : kOwnVerdicts) {
    out.sample(label("verdict", to_string(verdict)),
               snapshot.metrics.verdicts[static_cast<std::size_t>(verdict)]);
  }
  out.counter("hivekad_answers_cut_total", status.answers_cut,
              "Answers that left out what a stock hivemind reader could not take.");
}

/// With the names that Prometheus's own client libraries use.
void add_process(Exposition& out, UnixTime started) {
  out.gauge("process_start_time_seconds", started, "When it started, in seconds since 1970.");
  out.counter("process_cpu_seconds_total", static_cast<double>(std::clock()) / CLOCKS_PER_SEC,
              "User and system CPU time.");
  long all_pages = 0;
  long resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> all_pages >> resident_pages) {
    out.gauge("process_resident_memory_bytes", resident_pages * sysconf(_SC_PAGESIZE),
              "Resident memory.");
  }
  std::error_code error;
  if (const std::filesystem::directory_iterator open("/proc/self/fd", error); !error) {
    out.gauge("process_open_fds", std::distance(open, {}), "Open file descriptors.");
  }
  out.gauge("process_max_fds", sysconf(_SC_OPEN_MAX), "The bound on open file descriptors.");
}

}  // namespace

std::string prometheus_text(const Snapshot& snapshot) {
  Exposition out;
  add_health(out, snapshot);
  add_network(out, snapshot);
  add_requests(out, snapshot.metrics);
  add_storage(out, snapshot);
  add_process(out, snapshot.facts.started);
  return out.text();
}

}  // namespace hivekad::tools::admin
