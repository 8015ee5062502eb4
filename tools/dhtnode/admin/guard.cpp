#include "dhtnode/admin/guard.hpp"

#include <algorithm>

#include <hivekad/address.hpp>
#include <hivekad/errors.hpp>

#include "common/options.hpp"

namespace hivekad::tools::admin {
namespace {

/// A site can point its own name at this machine, and is then of our origin (DNS rebinding). It
/// cannot make the browser send any other name, or none.
Result<> check_host(std::string_view header, const std::vector<std::string>& names) {
  std::string host = lower_case(header);
  if (const auto colon = host.rfind(':'); colon != host.npos && !host.ends_with(']')) {
    host.erase(colon);
  }
  if (host.ends_with('.')) host.pop_back();
  if (host.empty() || host == "localhost" || std::ranges::count(names, host) > 0) return {};
  const auto address = Address::parse(host + ":1");
  if (address && !address->host.empty() && !address->is_name) return {};
  return fail(ErrorCode::refused,
              "this server is not known by the name {}: use its IP address, or give dhtnode that "
              "name with --admin-name",
              in_quotes(host));
}

bool is_from_another_site(const HttpRequest& request) {
  const std::string_view site = request.header("sec-fetch-site");
  if (site == "same-origin" || site == "none") return false;
  // A link to the page may be followed from anywhere.
  if (!site.empty()) return request.path != "/" || request.header("sec-fetch-dest") != "document";
  // Browsers send those headers only over HTTPS and to loopback.
  const std::string_view origin = request.header("origin");
  return !origin.empty() && origin != fmt::format("http://{}", request.header("host"));
}

}  // namespace

Result<> check_origin(const HttpRequest& request, const std::vector<std::string>& names) {
  if (auto known = check_host(request.header("host"), names); !known) return known;
  if (!is_from_another_site(request)) return {};
  return fail(ErrorCode::refused, "requests from other sites' pages are refused");
}

}  // namespace hivekad::tools::admin
