#include "dhtnode/admin/admin.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

#include "common/admin_address.hpp"
#include "common/record_pages.hpp"
#include "dhtnode/admin/documents.hpp"
#include "dhtnode/admin/guard.hpp"
#include "dhtnode/admin/history.hpp"
#include "dhtnode/admin/lookups.hpp"
#include "dhtnode/admin/peer_documents.hpp"
#include "dhtnode/admin/prometheus.hpp"
#include "status_page.hpp"

namespace hivekad::tools::admin {
namespace {

constexpr std::size_t kMaxPageRecords = 1000;

/// Only the script and the style that carry this response's nonce are obeyed, and the script
/// cannot turn text into markup.
HttpResponse status_page() {
  constexpr std::string_view kMark = "NONCE";
  const std::string nonce = Id::random().hex();
  std::string page(kStatusPage);
  for (auto at = page.find(kMark); at != page.npos; at = page.find(kMark, at)) {
    page.replace(at, kMark.size(), nonce);
  }
  return {.content_type = "text/html; charset=utf-8",
          .body = std::move(page),
          .allowed_content = fmt::format("script-src 'nonce-{0}'; style-src 'nonce-{0}'; "
                                         "connect-src 'self'; img-src data:; "
                                         "require-trusted-types-for 'script'; trusted-types 'none'",
                                         nonce)};
}

/// `options` has the defaults.
Result<Scan> scan_for(const Node& node, const HttpRequest& request, ScanOptions options) {
  for (const auto& [name, text] : request.query) {
    Result<> set = fail(ErrorCode::invalid_argument, "only from and limit are known");
    if (name == "from") set = into(options.from, parse_cursor)(text);
    if (name == "limit") {
      set = into(options.page_records, [](std::string_view number) {
        return parse_count(number, 1, kMaxPageRecords);
      })(text);
    }
    if (!set) return set.error().within(in_quotes(name));
  }
  return node.scan(options);
}

HttpResponse failure(const Error& error) {
  return error_response(error.code == ErrorCode::invalid_argument ? 400 : 503, error);
}

DaemonFacts facts_of(const NodeOptions& options) {
  return {.is_on_disk = !options.data_dir.empty()};
}

/// A cursor has a subkey in it, in hex.
std::size_t max_head_bytes(const Limits& limits) {
  return (32 << 10) + 2 * std::max(limits.max_subkey_bytes, Limits().max_subkey_bytes);
}

std::string host_of(const std::string& address) {
  return address.substr(0, address.rfind(':'));
}

}  // namespace

/// What each path gives. It lives on the server's thread.
class Admin::Site {
 public:
  Site(Node& node, const DaemonSettings& settings)
      : node_(node),
        facts_(facts_of(settings.node)),
        names_(settings.admin_names),
        history_(node),
        lookups_(server_, node),
        server_(max_head_bytes(settings.node.limits), std::bind_front(&Site::serve, this)) {
    names_.push_back(host_of(settings.admin));
    server_.repeat(History::kPeriod, [this] { history_.take_sample(); });
  }

  HttpServer& server() { return server_; }

 private:
  void serve(const HttpRequest& request, const HttpServer::Respond& respond) {
    if (const auto allowed = check_origin(request, names_); !allowed) {
      return respond(error_response(403, allowed.error()));
    }
    const bool is_lookup = request.path == "/api/lookup";
    if (request.method != (is_lookup ? "POST" : "GET")) {
      const std::string methods = is_lookup ? "POST" : "GET, HEAD";
      HttpResponse refusal =
          error_response(405, fail(ErrorCode::invalid_argument, "this path takes {}", methods));
      refusal.allowed_method = methods;
      return respond(refusal);
    }
    is_lookup ? lookups_.serve(request, respond) : respond(get(request));
  }

  HttpResponse get(const HttpRequest& request) const {
    const std::string& path = request.path;
    if (path == "/") return status_page();
    if (path == "/healthz" || path == "/readyz") {
      // It waits for a turn of the node's loop, so a node that is stuck fails both.
      const Status status = node_.status();
      if (path == "/healthz" || status.healthy) return {.body = "ok\n"};
      return {.status = 503, .body = status.problem + "\n"};
    }
    if (path == "/metrics") {
      return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
              .body = prometheus_text({node_, facts_})};
    }
    if (path == "/api/status") return json_response(status_document({node_, facts_}));
    if (path == "/api/peers") return json_response(peers_document(node_));
    if (path == "/api/history") return json_response(history_.document());
    if (path == "/api/records") {
      const auto page = scan_for(node_, request, {.page_records = 100, .page_bytes = 256 << 10});
      return page ? json_response(records_document(*page, unix_now())) : failure(page.error());
    }
    if (path == "/api/export") {
      auto page = scan_for(node_, request, {.page_records = kMaxPageRecords});
      if (!page) return failure(page.error());
      return {.content_type = "application/vnd.msgpack",
              .body = encode_page({node_.node_id(), std::move(*page)})};
    }
    return error_response(404, fail(ErrorCode::not_found, "there is no {}", in_quotes(path)));
  }

  Node& node_;
  const DaemonFacts facts_;
  std::vector<std::string> names_;
  History history_;
  Lookups lookups_;
  HttpServer server_;
};

Result<std::unique_ptr<Admin>> Admin::start(Node& node, const DaemonSettings& settings,
                                            const LogSink& sink) {
  const std::string context = "--admin " + settings.admin;
  const auto targets = resolve_admin_address(settings.admin);
  if (!targets) return Error{ErrorCode::invalid_argument, targets.error().message}.within(context);

  auto admin = std::make_unique<Admin>(node, settings);
  const auto port = admin->site_->server().start(targets->front());
  if (!port) return port.error().within(context);

  sink(LogLevel::info,
       fmt::format("the status page is at http://{}:{}/", host_of(settings.admin), *port));
  if (!targets->front().is_loopback) {
    sink(LogLevel::warning,
         "--admin is not on loopback and has no password: whoever can reach it can read the "
         "swarm's records");
  }
  return admin;
}

Admin::Admin(Node& node, const DaemonSettings& settings)
    : site_(std::make_unique<Site>(node, settings)) {}

Admin::~Admin() = default;

}  // namespace hivekad::tools::admin
