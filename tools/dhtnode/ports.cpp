#include "dhtnode/ports.hpp"

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include <hivekad/address.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::tools {
namespace {

/// A TCP port that a setting would bind.
struct PortClaim {
  std::string_view setting;
  std::string host;
  std::uint16_t port = 0;

  bool is_ipv6() const { return host.find(':') != host.npos; }
  bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }

  bool overlaps(const PortClaim& other) const {
    return port == other.port && is_ipv6() == other.is_ipv6() &&
           (host == other.host || is_wildcard() || other.is_wildcard());
  }

  std::string text() const {
    return fmt::format("{} at {}:{}{}", setting, is_ipv6() ? "[" + host + "]" : printable(host),
                       port, is_wildcard() ? " (all interfaces)" : "");
  }
};

std::vector<PortClaim> port_claims_of(const DaemonSettings& settings) {
  std::vector<PortClaim> claims;
  std::set<std::string> listened;
  const auto add = [&](std::string_view setting, const std::string& text) {
    const auto address = Address::parse(text);
    // Port 0 is a free one each time, and "auto" or a QUIC address names no TCP port.
    if (!address || address->host.empty() || address->port == 0) return;
    // A node listens once on an address that is repeated exactly.
    if (setting == "listen" && !listened.insert(address->text).second) return;
    claims.push_back(
        {setting, address->host == "localhost" ? "127.0.0.1" : address->host, address->port});
  };
  for (const std::string& address : settings.node.listen) add("listen", address);
  add("admin", settings.admin);
  return claims;
}

}  // namespace

Result<> check_ports_differ(const DaemonSettings& settings) {
  const std::vector<PortClaim> claims = port_claims_of(settings);
  for (auto later = claims.begin(); later != claims.end(); ++later) {
    for (auto earlier = claims.begin(); earlier != later; ++earlier) {
      if (!earlier->overlaps(*later)) continue;
      return fail(ErrorCode::invalid_argument, "port {} is given twice, to {} and to {}: {}",
                  later->port, earlier->text(), later->text(),
                  later->setting == "admin" ? "give admin a port of its own"
                                            : "remove one of them, or change its port");
    }
  }
  return {};
}

}  // namespace hivekad::tools
